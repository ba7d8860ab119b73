"""What the readers of each kind of record share: the judge, and what a record says about itself."""

import re
from collections import deque
from collections.abc import Iterable
from typing import Any, Final, TypedDict

from toolvitals.checks.toolset import Toolset
from toolvitals.collect.judge import Context, Judge
from toolvitals.digests import digest_text
from toolvitals.formats.model import FormatError
from toolvitals.formats.values import Json, decode, identifier, obj
from toolvitals.text import clean
from toolvitals.wire import Event
from toolvitals_jobs.ingest.files.identity import REMEMBERED, RunNames
from toolvitals_jobs.ingest.recent import Recent

RUN_KEYS: Final = ("run", "run_id", "conversation_id", "session_id", "thread_id")
_SLICES: Final = ("agent", "environment", "model", "provider", "prompt_version", "release", "variant", "task")
_KEPT_TOOL_BYTES: Final = 4 << 20
_PROSE: Final = re.compile(r"\s\S+\s|[@，。？！]|[^\x00-\x7f]{12}")
_DECIMAL: Final = re.compile(r"\d+(?:\.\d+)?")
_TRUTH: Final = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


class Reading:
    """The state of one pass over some files."""

    def __init__(self, judge: Judge, agent: str, environment: str) -> None:
        self.judge = judge
        self.agent, self.environment = agent, environment
        self.runs = RunNames()
        self._announced: Recent[tuple[str, str, str], bool] = Recent(REMEMBERED)
        self._kept: deque[Toolset] = deque()
        self._kept_bytes = 0

    def context(self, fields: Json) -> Context:
        """The slices that a record names. Its run is still to be filled in."""
        context = Context(agent=self.agent, environment=self.environment, run="")
        if "task_id" in fields:
            context["task"] = name(fields["task_id"])
        for key in _SLICES:
            if key in fields and (value := name(fields[key])):
                context[key] = value
        # Some files give the request itself as the task. That is content, and pairing needs only equality.
        if _PROSE.search(task := context.get("task", "")):
            context["task"] = digest_text(task)
        return context

    def announce(self, toolsets: Iterable[Toolset | None], context: Context) -> list[Event]:
        """The definitions that have not been sent yet."""
        events: list[Event] = []
        for toolset in toolsets:
            if toolset and not self._announced.get(
                key := (context["agent"], context["environment"], toolset.digest)
            ):
                events.append(self.judge.tools(toolset, context))
                self._announced[key] = True
                self._keep(toolset)
        return events

    def _keep(self, toolset: Toolset) -> None:
        """An evaluation offers each model the same thousands of tools: compile them once."""
        if toolset.source_bytes:
            self._kept.append(toolset)
            self._kept_bytes += max(toolset.source_bytes, 1_000)
        while self._kept_bytes > _KEPT_TOOL_BYTES:
            self._kept_bytes -= max(self._kept.popleft().source_bytes, 1_000)


class Place(TypedDict):
    agent: str
    environment: str
    run: str
    time: float | None


def place(context: Context) -> Place:
    """The part of a context that results and run ends carry."""
    return Place(
        agent=context["agent"],
        environment=context["environment"],
        run=context["run"],
        time=context.get("time"),
    )


def stream_of(context: Context) -> str:
    return f"{context['agent']}\0{context['environment']}"


def fields_of(record: Json) -> Json:
    """A record's own fields and those of its metadata."""
    metadata = record.get("metadata")
    if isinstance(metadata, str) and metadata.startswith("{"):
        metadata = decode(metadata)
    return obj(metadata) | {key: value for key, value in record.items() if value is not None}


def name(value: Any) -> str:
    """An id or a slice's value, within the events' bounds. Long ones stay distinct."""
    text = identifier(value) or (f"{value:.15g}" if isinstance(value, float) else "")
    return clean(text, 200) if len(text) <= 200 else f"{clean(text, 180)}~{digest_text(text)}"


def first_name(fields: Json, keys: Iterable[str]) -> str:
    return next((found for key in keys if key in fields and (found := name(fields[key]))), "")


def success_of(fields: Json) -> bool | None:
    value = fields.get("success")
    return value if value is None or isinstance(value, bool) else _TRUTH.get(str(value).strip().lower())


def expected_tools(fields: Json) -> list[str] | None:
    expected = fields.get("expected_tools")
    if isinstance(expected, str):
        expected = decode(expected) if expected.startswith("[") else [expected] if expected else None
    if expected is None or (isinstance(expected, list) and all(isinstance(tool, str) for tool in expected)):
        return expected
    raise FormatError("`expected_tools` must be a list of names")


def milliseconds(fields: Json) -> float | None:
    value: Any = fields.get("latency_ms")
    if value is None:
        value = fields.get("duration_ms")
    if type(value) is str and _DECIMAL.fullmatch(value):
        value = float(value)
    return value if type(value) in (int, float) and 0 <= value < 1e12 else None
