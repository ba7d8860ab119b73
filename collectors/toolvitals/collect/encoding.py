"""Events as JSON."""

import msgspec
from pydantic import BaseModel

from toolvitals.events import Event
from toolvitals.text import to_json


def _members(part: BaseModel) -> dict[str, object]:
    return part.__dict__


_encode = msgspec.json.Encoder(enc_hook=_members).encode


def encode_event(event: Event) -> bytes:
    """Several times faster than pydantic's own serializer."""
    try:
        return _encode(event)
    except (UnicodeError, TypeError, AttributeError):
        # Tool definitions are the host's own objects, and may hold anything.
        return to_json(event.model_dump()).encode()
