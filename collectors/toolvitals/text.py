"""Making arbitrary text and values fit into an event."""

import json
from typing import Any

import msgspec
from pydantic_core import to_jsonable_python


def clean(text: str, limit: int) -> str:
    """Clip text and replace lone surrogates, which UTF-8 cannot carry."""
    text = text[:limit]
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def _to_plain(value: Any) -> Any:
    # Walking an iterator would use it up, and it belongs to the agent.
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return to_jsonable_python(value, fallback=_placeholder, inf_nan_mode="null")
    for plain in (str, int, float):
        if isinstance(value, plain):
            return plain(value)
    return _placeholder(value)


def _placeholder(value: Any) -> str:
    return f"<{type(value).__name__}>"


_encode = msgspec.json.Encoder(enc_hook=_to_plain).encode


def to_json(value: Any) -> str:
    """JSON text for any value. What JSON cannot hold becomes null or a placeholder naming its type."""
    try:
        return _encode(value).decode()
    except Exception:
        try:
            return json.dumps(value, default=_placeholder, skipkeys=True, allow_nan=False)
        except Exception:
            return json.dumps(_placeholder(value))
