"""Stand-ins for the most frequent event, for callers whose values are within its bounds by construction.

A draft has the fields of its model and reads back as one. It is not validated and leaves its defaults out
of the JSON, so building, encoding and compressing it take a fraction of the time.
"""

from collections.abc import Callable
from itertools import repeat
from typing import Any, Final, TypeVar, cast

import msgspec
from pydantic.fields import FieldInfo

from toolvitals.events import CallEvent, Outcome, Part

Model = TypeVar("Model", bound=Part)
_ALWAYS_SENT: Final = ("v", "kind", "agent", "environment", "position", "findings")


def _draft_of(model: type[Model]) -> Callable[..., Model]:
    fields = [(name, Any, _default(name, field)) for name, field in model.model_fields.items()]
    draft = msgspec.defstruct(f"Draft{model.__name__}", fields, kw_only=True, omit_defaults=True, gc=False)
    return cast(Callable[..., Model], draft)


def _default(name: str, field: FieldInfo) -> Any:
    if field.is_required():
        return msgspec.NODEFAULT
    if name in _ALWAYS_SENT:
        # msgspec never leaves out what a factory made.
        return msgspec.field(default_factory=repeat(field.default).__next__)
    return field.get_default(call_default_factory=True)


draft_call: Final = _draft_of(CallEvent)
draft_outcome: Final = _draft_of(Outcome)
