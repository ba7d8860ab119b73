"""A span, reduced to what the join needs. It is neither judged nor masked, so only the log may hold it."""

from typing import Literal

from msgspec import Struct


class SpanCall(Struct, omit_defaults=True, gc=False):
    """A call that a model span declares, or that a tool span ran. None is unknown, not empty."""

    name: str = ""
    id: str = ""
    arguments: str | None = None
    result: str | None = None
    failed: bool = False
    """A request flags the result as an error."""


class Span(Struct, omit_defaults=True, gc=False):
    agent: str
    environment: str
    trace: str
    id: str
    parent: str
    role: Literal["model", "tool", "other"]
    start: float
    end: float
    release: str = ""
    conversation: str = ""
    prompt_version: str = ""
    error: str | None = None
    """The message, where the span failed."""
    error_type: str = ""
    tools: str | None = None
    """JSON: the offer in a model span, the tool's own definition in a tool span."""
    more_tools: bool = False
    """Others may have been on offer."""
    calls: list[SpanCall] = []
    results: list[SpanCall] = []
    """The results that end a model span's input."""
    after_user: bool = False
    model: str = ""
    provider: str = ""
    finish_reason: str = ""
    text: str = ""
    fingerprint: str = ""
    usage: dict[str, int] | None = None

    def characters(self) -> int:
        """Of the fields that can be long."""
        total = len(self.text) + len(self.tools or "") + len(self.error or "")
        for call in self.calls + self.results:
            total += len(call.arguments or "") + len(call.result or "")
        return total
