"""Running the calls that the guard lets through."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from toolvitals.findings import BAD_RESULT, Finding
from toolvitals.guard import feedback
from toolvitals.guard.core import Guard
from toolvitals.guard.decision import Call, Decision
from toolvitals.guard.results import shows_outage
from toolvitals.guard.waiting import arun_tool, run_tool
from toolvitals.text import to_json


@dataclass(slots=True)
class Result:
    call: Call
    value: Any
    error: Exception | None
    findings: list[Finding]
    withheld: bool = False
    """It broke the tool's output schema, so `content` leaves it out."""

    @property
    def ok(self) -> bool:
        return not self.findings

    @property
    def unavailable(self) -> bool:
        """It failed, and not through its arguments."""
        return shows_outage(self.findings)

    @property
    def content(self) -> str:
        """The text for the model."""
        if self.error is not None:
            return f"Error: {type(self.error).__name__}: {self.error}"[:2_000]
        if self.withheld:
            return feedback.about_result(self.call.name, self.findings)
        return self.value if isinstance(self.value, str) else to_json(self.value)


@dataclass(slots=True)
class Execution:
    decision: Decision
    results: list[Result]

    @property
    def ok(self) -> bool:
        return bool(self.results) and all(result.ok for result in self.results)

    @property
    def value(self) -> Any:
        return self.results[0].value if self.results else None

    @property
    def content(self) -> str:
        """What to send back as the call's result: results, errors and feedback."""
        parts = [result.content for result in self.results]
        if len(parts) > 1:
            parts = [f"{r.call.name} {to_json(r.call.arguments)[:200]}: {r.content}" for r in self.results]
        return "\n".join(filter(None, [*parts, self.decision.feedback]))


class Executor:
    """Checks, confirms, runs and records calls. A tool's exception becomes its result.

    `functions` are sync or async, by name or in a list; by default, those decorated with `guard.tool`.
    """

    def __init__(
        self, guard: Guard, functions: Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]] = ()
    ) -> None:
        self.guard = guard
        named = functions if isinstance(functions, Mapping) else {f.__name__: f for f in functions}
        self._functions = {name: getattr(function, "unguarded", function) for name, function in named.items()}

    def run(
        self,
        name: str | None,
        arguments: Any,
        finish_reason: str | None = None,
        run_id: str | None = None,
        call_id: str | None = None,
    ) -> Execution:
        return self.run_decision(self.guard.check(name, arguments, finish_reason, run_id, call_id))

    async def arun(
        self,
        name: str | None,
        arguments: Any,
        finish_reason: str | None = None,
        run_id: str | None = None,
        call_id: str | None = None,
    ) -> Execution:
        return await self.arun_decision(self.guard.check(name, arguments, finish_reason, run_id, call_id))

    def run_decision(self, decision: Decision) -> Execution:
        decision = self.guard.confirm(decision)
        return Execution(decision, [self.run_call(call) for call in decision.calls])

    async def arun_decision(self, decision: Decision) -> Execution:
        decision = await self.guard.aconfirm(decision)
        return Execution(decision, [await self.arun_call(call) for call in decision.calls])

    def run_call(self, call: Call) -> Result:
        """Run a call that the guard has let through."""
        function = self._function(call.name)
        if inspect.iscoroutinefunction(function) and _loop_is_running():
            self.guard.abandon(call)
            raise TypeError(
                f"{call.name} is async and an event loop is running: use `await executor.arun(...)`"
            )
        try:
            value, error = run_tool(function, call.arguments)
        except BaseException:
            self.guard.abandon(call)
            raise
        return self._record(call, value, error)

    async def arun_call(self, call: Call) -> Result:
        """A sync tool runs in a thread, so that it does not hold up the loop."""
        try:
            value, error = await arun_tool(self._function(call.name), call.arguments)
        except BaseException:
            self.guard.abandon(call)
            raise
        return self._record(call, value, error)

    def _function(self, name: str) -> Callable[..., Any]:
        def missing(**_: Any) -> None:
            raise LookupError(f"the executor has no function for {name[:100]}")

        return self._functions.get(name) or self.guard.functions.get(name) or missing

    def _record(self, call: Call, value: Any, error: Exception | None) -> Result:
        findings = self.guard.record(call, value, error)
        withheld = not self.guard.shadow and any(finding.kind == BAD_RESULT for finding in findings)
        return Result(call, value, error, findings, withheld)


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
