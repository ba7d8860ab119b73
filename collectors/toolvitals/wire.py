"""The events as they travel inside toolvitals: structs with the fields and bounds of the models in `events`.

A struct is built, encoded and decoded in a fraction of a model's time. Decoding checks the bounds; building
checks nothing. The models stay the published form, and judge whatever the strict decoder here turns down.
"""

from typing import Annotated, Any, ClassVar, Final, Literal, get_args

import msgspec
from msgspec import Meta, Struct
from pydantic import BaseModel

from toolvitals import events
from toolvitals.events import EVENT_VERSION, GuardRecord, PromptSize, ToolDefinition, Usage
from toolvitals.findings import Finding
from toolvitals.text import to_json_bytes

MAX_DEFINITION_DEPTH: Final = 200
_PARTS: Final = frozenset({Finding, GuardRecord, PromptSize, ToolDefinition, Usage})

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Key = Annotated[str, Meta(max_length=500)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Seconds = Annotated[float, Meta(ge=0, lt=4e9)]
Milliseconds = Annotated[float, Meta(ge=0, lt=1e12)]


class Outcome(Struct, kw_only=True, omit_defaults=True, gc=False):
    findings: tuple[Finding, ...] = ()
    digest: Key = ""
    size: Count | None = None
    latency_ms: Milliseconds | None = None
    content: str = ""
    clipped: bool = False


class BaseEvent(Struct, kw_only=True, omit_defaults=True, gc=False, tag_field="kind"):
    # The version is always written: what a factory makes is never left out as a default.
    v: Literal[1] = msgspec.field(default_factory=lambda: EVENT_VERSION)
    agent: Name = "default"
    environment: Name = "default"
    time: Seconds | None = None


class RunEvent(BaseEvent, kw_only=True):
    run: Annotated[str, Meta(min_length=1, max_length=500)]


class SlicedEvent(RunEvent, kw_only=True):
    turn: Key = ""
    after_user: bool = False
    model: Key = ""
    provider: Key = ""
    fingerprint: Key = ""
    prompt_version: Key = ""
    release: Key = ""
    variant: Key = ""
    task: Key = ""
    toolset: Key = ""
    tools_offered: Count | None = None
    policy_applied: tuple[Key, ...] = ()
    policy_held_out: tuple[Key, ...] = ()
    findings: tuple[Finding, ...] = ()


class TurnEvent(SlicedEvent, kw_only=True, tag="turn"):
    kind: ClassVar[Literal["turn"]] = "turn"
    finish_reason: Key = ""
    usage: Usage | None = None
    prompt: PromptSize | None = None
    latency_ms: Milliseconds | None = None
    builtin_calls: Count = 0


class CallEvent(SlicedEvent, kw_only=True, tag="call"):
    kind: ClassVar[Literal["call"]] = "call"
    position: Count = 0
    tool: Key
    call_id: Key = ""
    arguments: str = ""
    clipped: bool = False
    arguments_digest: Key = ""
    shapes: dict[str, str] = {}
    name_checked: bool = False
    arguments_checked: bool = False
    labelled: bool = False
    similarity_checked: bool = False
    programmatic: bool = False
    polling: bool = False
    guard: GuardRecord | None = None
    result: Outcome | None = None


class ResultEvent(RunEvent, kw_only=True, tag="result"):
    kind: ClassVar[Literal["result"]] = "result"
    turn: Key | None = None
    position: Count = 0
    call_id: Key = ""
    result: Outcome = msgspec.field(default_factory=Outcome)


class ToolsEvent(BaseEvent, kw_only=True, tag="tools"):
    kind: ClassVar[Literal["tools"]] = "tools"
    toolset: Key
    tools: tuple[ToolDefinition, ...]


class LabelEvent(RunEvent, kw_only=True, tag="label"):
    kind: ClassVar[Literal["label"]] = "label"
    call: Key = ""
    correct: bool | None = None
    expected_tools: tuple[Key, ...] | None = None
    exhaustive: bool = True


class RunEndEvent(RunEvent, kw_only=True, tag="run_end"):
    kind: ClassVar[Literal["run_end"]] = "run_end"
    success: bool | None = None


class LossEvent(BaseEvent, kw_only=True, tag="loss"):
    kind: ClassVar[Literal["loss"]] = "loss"
    id: Key
    reason: Key
    count: Count


class EffectEvent(BaseEvent, kw_only=True, tag="effect"):
    kind: ClassVar[Literal["effect"]] = "effect"
    id: Key
    run: Key = ""
    part: Key
    tool: Key = ""
    detail: Key = ""
    values: dict[str, float] = {}


class ActionEvent(BaseEvent, kw_only=True, tag="action"):
    kind: ClassVar[Literal["action"]] = "action"
    id: Key
    action: Key
    target: Key = ""
    until: Seconds | None = None
    by: Key = ""
    comment: Key = ""


Event = (
    TurnEvent
    | CallEvent
    | ResultEvent
    | ToolsEvent
    | LabelEvent
    | RunEndEvent
    | LossEvent
    | EffectEvent
    | ActionEvent
)
_BY_KIND: Final = {struct.kind: struct for struct in get_args(Event)}


def _part(model: type[BaseModel], value: Any) -> BaseModel:
    if model is ToolDefinition and _depth(value) > MAX_DEFINITION_DEPTH:
        raise ValueError(f"a tool's definition is nested more than {MAX_DEFINITION_DEPTH} levels deep")
    return model.model_validate(value)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [inner for item in level for inner in (item.values() if isinstance(item, dict) else item)]
    return depth


def _fields(part: object) -> dict[str, Any]:
    if type(part) not in _PARTS:
        raise TypeError("not a part of an event")
    return vars(part)


_encode: Final = msgspec.json.Encoder(enc_hook=_fields).encode
decode: Final = msgspec.json.Decoder(list[Event], dec_hook=_part).decode
"""A JSON array of events. Raises ValueError unless all are valid as they stand, with nothing to coerce."""


def encode(value: Event | list[Event]) -> bytes:
    try:
        return _encode(value)
    except (UnicodeError, TypeError, RecursionError):
        # Text may hold lone surrogates, and tool definitions any of the host's objects.
        if isinstance(value, list):
            return b"[%s]" % b",".join(map(encode, value))
        return to_json_bytes(_plain(value))


def of(event: events.Event | Event) -> Event:
    """A validated model as its struct."""
    if not isinstance(event, BaseModel):
        return event
    fields = {name: value for name, value in vars(event).items() if name != "kind"}
    if isinstance(outcome := fields.get("result"), events.Outcome):
        fields["result"] = Outcome(**vars(outcome))
    struct: Event = _BY_KIND[event.kind](**fields)
    return struct


def _plain(value: Any) -> Any:
    """Each part becomes a container of its own, since `to_json_bytes` takes a shared one for a cycle."""
    if type(value) is tuple:
        return [_plain(item) for item in value]
    if type(value) in _PARTS:
        return dict(vars(value))
    if not isinstance(value, Struct):
        return value
    fields = {name: _plain(item) for name, item in msgspec.structs.asdict(value).items()}
    return fields | {"kind": kind} if (kind := value.__struct_config__.tag) else fields
