"""What each provider's module supplies, and the steps that they share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from toolvitals.formats.model import UNKNOWN, Entry, RawCall, Reply, ToolChange
from toolvitals.formats.values import Json


@dataclass(slots=True)
class Envelope:
    """A request's fields under common names."""

    messages: list[Any]
    tools: Any = None
    system: Any = None
    tool_required: bool = False
    previous_id: str = ""
    changes: list[ToolChange] = field(default_factory=list)
    """Every change of the offer that the history holds."""
    more_tools: bool = False
    """The provider may know tools that this request does not show."""
    keeps_tools: bool = False
    """The provider keeps the offer for the requests that continue this one."""


class Assembler(Protocol):
    """Puts the events of one stream together."""

    def add(self, event: Json) -> None: ...

    def replies(self) -> list[Reply]: ...


@dataclass(frozen=True, slots=True)
class Dialect:
    provider: str
    envelope: Callable[[Json], Envelope]
    entries: Callable[[Json], list[Entry]]
    """Reads one message of a history."""
    replies: Callable[[Json], list[Reply]]
    assembler: Callable[[], Assembler]
    split_turns: bool = True
    """Neighbouring messages of the model are parts of one turn."""


@dataclass(slots=True)
class StreamedCall:
    """A call whose arguments arrive as pieces of text."""

    call: RawCall
    pieces: list[str] = field(default_factory=list)
    closed: bool = False

    def assembled(self, finished: bool) -> RawCall:
        call = self.call
        # A stream that stopped before the first piece says nothing about the arguments.
        opening = call.arguments if finished or self.closed or call.arguments else UNKNOWN
        arguments = "".join(self.pieces) or opening
        return RawCall(call.name, arguments, call.id, call.programmatic, namespace=call.namespace)


def merge(reply: Reply, part: Reply) -> None:
    """Add a later part of the same turn."""
    reply.calls += part.calls
    reply.text += part.text
    reply.builtin_calls += part.builtin_calls
    reply.added_tools += part.added_tools
    reply.model = part.model or reply.model
    reply.usage = part.usage or reply.usage
    reply.finish_reason = part.finish_reason or reply.finish_reason
    reply.refusal = reply.refusal if part.refusal is None else part.refusal


def mark_malformed(reply: Reply) -> None:
    """The provider rejected the last call, and may have kept it back."""
    reply.calls = reply.calls or [RawCall("")]
    reply.calls[-1].malformed = True


def fill_ids(reply: Reply) -> None:
    seen: dict[str, int] = {}
    for call in reply.calls:
        if not call.id:
            # The name may hold glued-on arguments, which are content.
            name = call.name.partition("{")[0][:64]
            seen[name] = number = seen.get(name, -1) + 1
            call.id, call.id_generated = f"{name}#{number}", True
