"""Names and numbers as people read them. What is unknown is never shown as zero."""

import json
from collections.abc import Callable
from typing import Final, NamedTuple

UNKNOWN: Final = "unknown"


def percent(share: float | None) -> str:
    """Nothing short of all or none is rounded to it.

    >>> percent(0.99996), percent(0.00004), percent(0.125)
    ('>99.9%', '<0.1%', '12.5%')
    """
    if share is None:
        return UNKNOWN
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def number(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    for size, suffix in ((1e9, "B"), (1e6, "M")):
        if abs(value) >= size:
            return f"{value / size:.1f}{suffix}"
    return f"{value:.2g}" if abs(value) < 10 and value % 1 else f"{value:,.0f}"


def count(value: float, noun: str) -> str:
    return f"{number(value)} {noun}{'' if value == 1 else 's'}"


def milliseconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value / 1000:,.1f} s" if abs(value) >= 1000 else f"{number(value)} ms"


def dollars(usd: float | None) -> str:
    if usd is None:
        return "no price"
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}" if usd < 1000 else f"${usd:,.0f}"


def duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def words(name: str) -> str:
    """One of the product's own names, such as `bad_format:date`."""
    return name.replace("_", " ").replace(":", ": ")


def indented(text: str) -> str:
    """JSON over several lines. Anything else, such as malformed or clipped arguments, stays as it is."""
    try:
        value = json.loads(text)
        result = json.dumps(value, indent=2, ensure_ascii=False)
        return result.encode("utf-8", "backslashreplace").decode()
    except (ValueError, RecursionError):
        return text


class Metric(NamedTuple):
    label: str
    meaning: str = ""
    unknown: str = "nothing to measure"
    """Why there may be no value."""
    show: Callable[[float | None], str] = percent


_METRICS: Final = {
    "selection_accuracy": Metric(
        "Selection accuracy",
        "Calls to a tool that was on offer and not labelled wrong",
        "no tool definitions",
    ),
    "param_compliance": Metric(
        "Parameter compliance",
        "Calls whose arguments parse and fit the schema",
        "no schemas to check against",
    ),
    "tool_error_rate": Metric(
        "Tool errors", "Results that are errors or break the output schema", "no results"
    ),
    "retry_rate": Metric("Retries", "Calls to a tool whose last call in the run failed"),
    "self_repair_rate": Metric("Self-repair", "Failures that the run recovered from", "no failures"),
    "storm_rate": Metric("Retry storms", "Loops that make no progress, per call"),
    "overuse_rate": Metric("Overuse", "Runs dominated by one tool, per call"),
    "refusal_rate": Metric("Refusals", "Model turns that refused", "no model turns"),
    "latency_p50": Metric("Median latency", "", "not timed", milliseconds),
    "latency_p95": Metric("Latency p95", "95% of calls finish sooner", "not timed", milliseconds),
    "tokens_per_turn": Metric("Tokens per turn", "As the provider reported", "no usage reported", number),
    "calls": Metric("Calls", show=number),
    "silence": Metric("Calls", show=number),
}


def metric(name: str) -> Metric:
    """Metrics are an open set. One that is not listed is a share, unless its name says otherwise."""
    show = milliseconds if "latency" in name else number if "_per_" in name else percent
    return _METRICS.get(name) or Metric(words(name).capitalize(), show=show)
