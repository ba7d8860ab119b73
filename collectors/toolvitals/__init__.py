"""Watch and guard the tool calls of LLM agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolvitals.collect.decorator import tool as tool
    from toolvitals.collect.runs import assign as assign
    from toolvitals.collect.runs import label as label
    from toolvitals.collect.runs import outcome as outcome
    from toolvitals.collect.runs import run as run
    from toolvitals.collect.setup import flush as flush
    from toolvitals.collect.setup import init as init
    from toolvitals.collect.setup import shutdown as shutdown
    from toolvitals.collect.transport import MemoryTransport as MemoryTransport
    from toolvitals.guard import Executor as Executor
    from toolvitals.guard import Guard as Guard
    from toolvitals.guard.compression import compress as compress
    from toolvitals.guard.constraints import ToolGrammar as ToolGrammar
    from toolvitals.guard.constraints import request_options as request_options
    from toolvitals.guard.constraints import strict_tools as strict_tools
    from toolvitals.guard.recovery import RecoveryLoop as RecoveryLoop
    from toolvitals.guard.routing import ToolRouter as ToolRouter
    from toolvitals.guard.scheduling import Scheduler as Scheduler

# Each name is imported when first used, so that an agent pays only for what it needs.
_EXPORTS = {
    "init": "collect.setup",
    "flush": "collect.setup",
    "shutdown": "collect.setup",
    "tool": "collect.decorator",
    "run": "collect.runs",
    "label": "collect.runs",
    "outcome": "collect.runs",
    "assign": "collect.runs",
    "MemoryTransport": "collect.transport",
    "Guard": "guard",
    "Executor": "guard",
    "ToolRouter": "guard.routing",
    "compress": "guard.compression",
    "Scheduler": "guard.scheduling",
    "RecoveryLoop": "guard.recovery",
    "strict_tools": "guard.constraints",
    "request_options": "guard.constraints",
    "ToolGrammar": "guard.constraints",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(_EXPORTS)
