"""The titles of incidents: one plain sentence each."""

from collections.abc import Sequence
from typing import Final

from toolvitals_jobs.monitors.causes import Slice
from toolvitals_jobs.monitors.metrics import ARGUMENT_SHAPE, LATENCY, METRICS, TOKENS, TOOL_MIX
from toolvitals_jobs.monitors.probe import Probe

_PROBLEMS: Final = {
    "unknown_tool": "unknown tool",
    "wrong_tool": "wrong tool",
    "malformed_arguments": "malformed arguments",
    "truncated": "arguments cut off",
    "bad_format": "wrong format",
    "schema_violation:type": "wrong type",
    "schema_violation:required": "missing value",
    "schema_violation:enum": "value not allowed",
    "suspected_error": "not flagged",
    "bad_result": "result breaks its schema",
}
_CONTEXT: Final = {
    "turn_depth": " late in long runs (from turn {:,})",
    "tools_offered": " with {:,} or more tools on offer",
    "context_tokens": " with {:,} or more tokens of context",
}


def percent(share: float) -> str:
    """
    >>> percent(0.1438), percent(0.032), percent(0.0004), percent(0)
    ('14%', '3.2%', '0.04%', '0%')
    """
    return f"{share:.0%}" if share >= 0.0995 else f"{round(share * 100, 1 if share >= 0.001 else 3):g}%"


def amount(metric: str, value: float) -> str:
    if metric == "latency_p95":
        return f"{value / 1000:,.1f} s" if value >= 1000 else f"{value:.0f} ms"
    return f"{value:,.0f}" if metric == "tokens_per_turn" else percent(value)


def context(slices: Sequence[Slice]) -> str:
    return "".join(
        _CONTEXT[part.dimension].format(part.value) for part in slices if part.dimension in _CONTEXT
    )


def sentence(subject: str, text: str) -> str:
    return f"{subject}: {text}" if subject else text[0].upper() + text[1:]


def problem(metric: str, error_kind: str) -> str:
    return _PROBLEMS.get(error_kind) or _PROBLEMS.get(error_kind.partition(":")[0]) or METRICS[metric].problem


def errors(error_kind: str) -> str:
    """A title counts only the kind of error that it names, so it must name it.

    >>> errors(""), errors("tool_error:TimeoutError"), errors("schema_violation:type")
    ('tool errors', 'tool errors (TimeoutError)', 'tool errors (wrong type)')
    """
    kind, _, keyword = error_kind.partition(":")
    which = _PROBLEMS.get(error_kind) or _PROBLEMS.get(kind) or keyword or kind.replace("_", " ")
    return f"tool errors ({which})" if which else "tool errors"


def drift(probe: Probe, what: str, where: str, before: float, after: float, events: int, trials: int) -> str:
    """What changed, without its subject. `before` and `after` are shares of failures, or amounts."""
    if probe.bit & (LATENCY | TOKENS):
        return f"{what} rose to {amount(probe.metric, after)}{where} (was {amount(probe.metric, before)})"
    counts = f"({trials - events if probe.falling else events:,} of {trials:,}; was {percent(before)})"
    if probe.bit:
        unit = {"labels": "labelled calls", "programmatic": "programmatic calls"}.get(probe.lane)
        return f"{what} in {percent(after)} of {unit or METRICS[probe.metric].unit}{where} {counts}"
    if probe.metric == ARGUMENT_SHAPE.name:
        return f"sent as {probe.category} in {percent(after)} of runs{where} {counts}"
    if probe.metric == TOOL_MIX.name:
        return f"the mix of tools changed: {probe.category} is {percent(after)} of tools used {counts}"
    source, _, target = probe.category.partition(">")
    return f"more runs go from {source or 'their start'} to {target}: {percent(after)} of moves {counts}"
