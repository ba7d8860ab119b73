"""`@guard.tool`."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar, cast

from toolvitals.collect.signature import definition_of, hidden_names, parameters_of
from toolvitals.findings import BAD_RESULT
from toolvitals.guard import feedback
from toolvitals.guard.decision import BadResult, Call, CallRejected, Decision, RunStopped

if TYPE_CHECKING:
    from toolvitals.guard.core import Guard

Function = TypeVar("Function", bound=Callable[..., Any])


def guarded(guard: "Guard", function: Function) -> Function:
    tool = _GuardedTool(guard, function)

    def call_sync(*args: Any, **kwargs: Any) -> Any:
        injected, decision = tool.check(args, kwargs)
        decision = guard.confirm(decision)
        call, run = tool.prepare(decision, injected)
        with tool.recording_errors(call):
            value = run()
        return tool.finish(decision, value)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        injected, decision = tool.check(args, kwargs)
        decision = await guard.aconfirm(decision)
        call, run = tool.prepare(decision, injected)
        with tool.recording_errors(call):
            value = run()
            value = await value if inspect.isawaitable(value) else value
        return tool.finish(decision, value)

    wrapper = functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call_sync)
    wrapper.__dict__["unguarded"] = function
    return cast(Function, wrapper)


class _GuardedTool:
    def __init__(self, guard: "Guard", function: Callable[..., Any]) -> None:
        self.guard, self.name = guard, function.__name__
        parameters = parameters_of(function)
        if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in parameters):
            raise TypeError(f"{self.name} must take every argument by name, as a model sends them")
        self.positional = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        self.hidden = hidden_names(parameters)
        guard.functions[self.name] = function
        if self.name not in guard.toolset.tools:
            guard.add_tool(definition_of(function, self.name))

    def check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], Decision]:
        """What a framework injected, and the decision on the rest."""
        if len(args) > len(self.positional) or not kwargs.keys().isdisjoint(self.positional[: len(args)]):
            raise TypeError(f"{self.name}() got too many arguments, or one of them twice")
        arguments = dict(zip(self.positional, args, strict=False), **kwargs)
        injected = {name: arguments.pop(name) for name in self.hidden if name in arguments}
        return injected, self.guard.check(self.name, arguments)

    def prepare(self, decision: Decision, injected: dict[str, Any]) -> tuple[Call, Callable[[], Any]]:
        if not decision.calls:
            raise RunStopped(decision) if decision.ends_run else CallRejected(decision)
        call = decision.calls[0]
        function = self.guard.functions.get(call.name)
        if function is None or (
            inspect.iscoroutinefunction(function)
            and not inspect.iscoroutinefunction(self.guard.functions[self.name])
        ):
            self.guard.abandon(call)
            raise TypeError(
                f"{call.name}, the fallback of {self.name}, must be decorated and callable as it is"
            )
        return call, functools.partial(function, **injected, **call.arguments)

    @contextmanager
    def recording_errors(self, call: Call) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.guard.record(call, error=error)
            raise
        except BaseException:
            self.guard.abandon(call)
            raise

    def finish(self, decision: Decision, value: Any) -> Any:
        findings = self.guard.record(decision.calls[0], value)
        if not self.guard.shadow and any(finding.kind == BAD_RESULT for finding in findings):
            raise BadResult(feedback.about_result(self.name, findings), value)
        # Only text has room for a nudge.
        return f"{value}\n{decision.feedback}" if decision.feedback and isinstance(value, str) else value
