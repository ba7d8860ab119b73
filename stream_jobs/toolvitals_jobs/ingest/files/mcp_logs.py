"""MCP messages as events. Each connection is a run."""

from typing import Final

from toolvitals.digests import digest_value
from toolvitals.formats.mcp import McpCall, McpResult, McpSession
from toolvitals.formats.values import Json
from toolvitals.wire import CallEvent, Event, ResultEvent, RunEndEvent
from toolvitals_jobs.ingest.files import shared
from toolvitals_jobs.ingest.files.identity import turn_name

# A log names no run, so one is named by its content: events wait until this many tell it from others.
_HELD: Final = 1_000


class McpLog:
    _link: str
    """A digest of the connection so far."""

    def __init__(self, reading: shared.Reading) -> None:
        self._reading = reading
        self._start({})

    def read(self, message: Json, fields: Json, time: float | None) -> list[Event]:
        events: list[Event] = []
        if message.get("method") == "initialize":
            events = self.close()
            self._start(fields)
        self._context["time"] = time
        seen = self._session.observe(message)
        if seen is not None or "method" in message:
            self._link = digest_value([self._link, time, message])
        if isinstance(seen, McpCall):
            events += self._reading.announce([seen.toolset], self._context)
            self._held.append(self._call(seen))
        elif isinstance(seen, McpResult):
            self._held.append(self._result(seen, time))
        if seen is not None and not self._context["run"]:
            self._chain.append(self._link)
        return events + self._release() if self._context["run"] or len(self._held) >= _HELD else events

    def close(self) -> list[Event]:
        events = self._release() if self._held else []
        if self._context["run"]:
            events.append(RunEndEvent(**shared.place(self._context)))
        self._start({})
        return events

    def _start(self, fields: Json) -> None:
        self._session = McpSession()
        self._context = self._reading.context(fields)
        self._link = shared.stream_of(self._context)
        self._chain: list[str] = []
        self._held: list[CallEvent | ResultEvent] = []

    def _call(self, seen: McpCall) -> CallEvent:
        if seen.position == 0:
            self._context["turn"] = turn_name(seen.turn, self._link)
        seen.note = self._context["turn"], self._context["time"]
        context = self._context.copy()
        context["run"] = context["run"] or "unnamed"
        return self._reading.judge.call(seen.call, seen.toolset, context, position=seen.position)

    def _result(self, seen: McpResult, time: float | None) -> ResultEvent:
        call, (turn, called_at) = seen.to, seen.to.note
        latency = round((time - called_at) * 1000, 3) if time and called_at and time >= called_at else None
        place = shared.place(self._context)
        place["run"] = place["run"] or "unnamed"
        outcome = self._reading.judge.outcome(seen.result, call.tool, latency)
        return ResultEvent(**place, turn=turn, position=call.position, result=outcome)

    def _release(self) -> list[Event]:
        context, chain = self._context, self._chain
        if not context["run"]:
            stream = shared.stream_of(context)
            context["run"] = self._reading.runs.name(stream, f"mcp-{chain[0]}", chain, declared=False)
        held, self._held = self._held, []
        for event in held:
            event.run = context["run"]
        return list(held)
