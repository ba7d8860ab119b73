"""The scheduler: a turn's calls, each started as soon as its inputs exist."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any

from toolvitals.checks.arguments import CUT_OFF, LENGTH_STOPS, read_arguments
from toolvitals.checks.toolset import Toolset
from toolvitals.collect import active, state
from toolvitals.events import GuardRecord
from toolvitals.findings import Finding
from toolvitals.formats.model import RawCall
from toolvitals.guard import feedback, results
from toolvitals.guard.decision import REJECT
from toolvitals.guard.executor import Execution, Executor
from toolvitals.guard.history.parts import call_in, plain
from toolvitals.guard.invoking import Functions, arun_tool, by_name, run_tool
from toolvitals.guard.scheduling.plan import Plan, Step
from toolvitals.guard.scheduling.running import Outcome, TimedExecutor, adrive, drive


class Scheduler:
    """`tools` are functions, sync or async, or an `Executor`, whose guard checks each call once filled in.

    `timeout` is in seconds, for each call. A sync call that passes it is left to end by itself.
    """

    INSTRUCTIONS = (
        "Calls made in one turn may use each other's results. As a value, write $tool_name.field for a field "
        "of that tool's result, and $tool_name#2.field if the tool is called more than once."
    )
    """For the system prompt."""

    def __init__(
        self, tools: Executor | Functions = (), *, concurrency: int = 8, timeout: float = 30
    ) -> None:
        if concurrency < 1 or not timeout > 0:
            raise ValueError(f"concurrency and timeout must be positive, got {concurrency} and {timeout}")
        self._concurrency, self._timeout = concurrency, timeout
        self._executor = tools if isinstance(tools, Executor) else None
        self._functions = {} if isinstance(tools, Executor) else by_name(tools)

    def run(self, calls: Iterable[Any], finish_reason: str | None = None) -> list[Step]:
        """One step for each call, in order. A call is in a provider's form, or has `name` and `arguments`."""
        sent = [_read(call) for call in calls]
        plan = plan_calls(sent, finish_reason)
        self.drive(plan, lambda index: self._work(plan, index))
        report_unrun(plan, sent, self._executor.guard.toolset if self._executor else None)
        return list(plan.steps)

    async def arun(self, calls: Iterable[Any], finish_reason: str | None = None) -> list[Step]:
        sent = [_read(call) for call in calls]
        plan = plan_calls(sent, finish_reason)
        await self.adrive(plan, lambda index: self._awork(plan, index))
        report_unrun(plan, sent, self._executor.guard.toolset if self._executor else None)
        return list(plan.steps)

    def drive(self, plan: Plan, work: Callable[[int], Outcome]) -> None:
        started = time.monotonic()
        drive(plan, work, self._concurrency, self._timeout)
        _report(plan, time.monotonic() - started)

    async def adrive(self, plan: Plan, work: Callable[[int], Awaitable[Outcome]]) -> None:
        started = time.monotonic()
        await adrive(plan, work, self._concurrency, self._timeout)
        _report(plan, time.monotonic() - started)

    def _work(self, plan: Plan, index: int) -> Outcome:
        step = plan.steps[index]
        if self._executor:
            executor = TimedExecutor(self._executor, plan, index)
            return _executed(executor.run(step.name, step.arguments, step.finish_reason, None, step.id))
        if error := self._fault(step):
            return _returned(None, error)
        return _returned(*run_tool(self._functions[step.name], step.arguments))

    async def _awork(self, plan: Plan, index: int) -> Outcome:
        step = plan.steps[index]
        if self._executor:
            executor = TimedExecutor(self._executor, plan, index)
            return _executed(
                await executor.arun(step.name, step.arguments, step.finish_reason, None, step.id)
            )
        if error := self._fault(step):
            return _returned(None, error)
        return _returned(*await arun_tool(self._functions[step.name], step.arguments))

    def _fault(self, step: Step) -> Exception | None:
        """Why a call that no guard checks cannot run."""
        if step.name not in self._functions:
            return LookupError(f"there is no tool named {step.name[:100]}")
        if step.finish_reason in LENGTH_STOPS:
            return ValueError(CUT_OFF.message)
        if not isinstance(step.arguments, dict):
            return ValueError("the arguments are not one JSON object")
        return None


def plan_calls(calls: Sequence[RawCall], finish_reason: str | None) -> Plan:
    """Arguments that cannot be read stay as they are, for the guard to repair or refuse."""
    read = [call.arguments if call.malformed else read_arguments(call.arguments) for call in calls]
    steps = [
        Step(call.name, call.arguments if isinstance(arguments, Finding) else arguments, call.id)
        for call, arguments in zip(calls, read, strict=True)
    ]
    if steps:
        steps[-1].finish_reason = finish_reason
    return Plan(steps)


def report_unrun(plan: Plan, sent: Sequence[RawCall], toolset: Toolset | None) -> None:
    """Tell the monitor of the calls that never reached the guard or their tool."""
    if collector := active():
        record, turn = GuardRecord(action=REJECT, blocked=True, reason="dependency"), state.new_id()
        for position, (step, call) in enumerate(zip(plan.steps, sent, strict=True)):
            if step.status in ("rejected", "skipped"):
                collector.checked(call, toolset, record, turn=turn, position=position, findings=step.findings)


def _report(plan: Plan, seconds: float) -> None:
    if len(plan.steps) > 1 and (collector := active()):
        values = {
            "calls": len(plan.steps),
            "skipped": sum(step.status == "skipped" for step in plan.steps),
            "saved_ms": max(sum(step.seconds for step in plan.steps) - seconds, 0) * 1000,
        }
        collector.effect("scheduler", values)


def _read(call: Any) -> RawCall:
    call = plain(call)
    if isinstance(call, Mapping):
        if found := call_in(dict(call)):
            return found
        if isinstance(call.get("name"), str):
            return RawCall(
                call["name"], call.get("arguments", call.get("args", {})), str(call.get("id") or "")
            )
    elif hasattr(call, "name") and hasattr(call, "arguments"):
        return RawCall(call.name, call.arguments, getattr(call, "id", ""))
    raise TypeError(f"a call needs a name and arguments, got {call!r:.100}")


def _returned(value: Any, error: Exception | None) -> Outcome:
    findings = results.failures(results.raw_result(value, error, None), None)

    def write(step: Step) -> None:
        step.status = "failed" if findings else "ok"
        step.value, step.error, step.findings = value, error, tuple(findings)
        step.feedback = feedback.say(f"{step.name} failed: {findings[0].got}") if findings else ""

    return write


def _executed(execution: Execution) -> Outcome:
    def write(step: Step) -> None:
        step.status, step.value = "ok" if execution.ok else "failed", execution.value
        step.error = next((result.error for result in execution.results if result.error), None)
        step.findings = (*execution.decision.findings, *(f for r in execution.results for f in r.findings))
        step.feedback = execution.decision.feedback if execution.ok else execution.content

    return write
