"""The monitored metrics. A rate is one bit of an observation's masks, so a call is counted in a few steps."""

from dataclasses import dataclass
from functools import cache
from typing import Final


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    problem: str
    """What went wrong, as the subject of a title."""
    rank: int
    """Among related signals the lowest is the root: bad parameters cause retries, not the reverse."""
    share: float = 0.02
    """Of the false alarms that the sensitivity allows."""
    points: float = 1.0
    """Multiplies the smallest effect in points."""
    unit: str = "calls"
    inverted: bool = False
    """It is stated as the share that went well."""


_MAIN_SHARE: Final = 0.11
TOOL_SHARE: Final = 0.015
"""Of each rate, for all tools together."""

# Stored state refers to these by position: add new rates at the end.
RATES: Final = (
    Metric("selection_accuracy", "wrong or unknown tool", 0, _MAIN_SHARE, inverted=True),
    Metric("param_compliance", "invalid arguments", 0, _MAIN_SHARE, inverted=True),
    Metric("tool_error_rate", "tool errors", 0, _MAIN_SHARE),
    Metric("retry_rate", "retries", 3, _MAIN_SHARE),
    # A storm is found once, so a point of calls would be about ten points of runs.
    Metric("storm_rate", "retry storms", 2, points=0.1),
    # So is overuse, but what counts as overuse is itself learned, and wanders a little.
    Metric("overuse_rate", "overuse of one tool", 4, points=0.5),
    Metric("self_repair_rate", "no recovery", 4, unit="retries", inverted=True),
    Metric("latency_p95", "p95 latency", 2),
    Metric("refusal_rate", "refusals", 1, unit="turns"),
    Metric("tokens_per_turn", "tokens per turn", 4, unit="turns"),
)
ARGUMENT_SHAPE: Final = Metric("argument_shape", "", 5, 0.06, points=2)
STATE_MIX: Final = Metric("state_mix", "", 6, 0.06, points=2)
TOOL_MIX: Final = Metric("tool_mix", "", 7, 0.06, points=5)
METRICS: Final = {metric.name: metric for metric in (*RATES, ARGUMENT_SHAPE, STATE_MIX, TOOL_MIX)}

POSITIONS: Final = {metric.name: position for position, metric in enumerate(RATES)}
SELECTION, PARAMETERS, ERRORS, RETRIES, STORMS, OVERUSE, REPAIRS, LATENCY, REFUSALS, TOKENS = (
    1 << position for position in range(len(RATES))
)
MAIN: Final = SELECTION | PARAMETERS | ERRORS | RETRIES
OF_TURNS: Final = REFUSALS | TOKENS
AMOUNTS: Final = LATENCY | TOKENS
"""A value counts as a failure when it is above what was usual."""


@cache
def positions(mask: int) -> tuple[int, ...]:
    """
    >>> positions(0b101)
    (0, 2)
    """
    return tuple(position for position in range(mask.bit_length()) if mask >> position & 1)
