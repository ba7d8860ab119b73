"""The `status` document: each monitor's window and baseline, and whether it is still learning."""

from collections.abc import Iterator, Mapping
from heapq import nlargest
from statistics import fmean
from typing import Final

from toolvitals_jobs.monitors.case import in_own_terms
from toolvitals_jobs.monitors.lane import CALLS, TURNS, Lane
from toolvitals_jobs.monitors.metrics import AMOUNTS, ERRORS, PARAMETERS, RATES, RETRIES, SELECTION, positions
from toolvitals_jobs.monitors.scope import Scope
from toolvitals_jobs.monitors.windows import Level, p95
from toolvitals_store.incidents import MonitorStatus

LEARNED: Final = 1000
"""Monitors alarm from a fifth of this, but only on large changes."""
_LEARNED_FOR_TOOL: Final = 200
_MAX_TOOLS: Final = 50
_OF_TOOLS: Final = SELECTION | PARAMETERS | ERRORS | RETRIES


class StatusBoard:
    """Remembers each tool's entries, since few of them change between two publications."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str | None], tuple[Scope, int, list[MonitorStatus]]] = {}

    def monitors(self, lanes: Mapping[str, Lane]) -> list[MonitorStatus]:
        scopes: list[tuple[str, str | None, Scope, Level]] = [
            (name, None, lane.rates, lane.amounts) for name in (CALLS, TURNS) if (lane := lanes.get(name))
        ]
        if lane := lanes.get(CALLS):
            busiest = nlargest(_MAX_TOOLS, lane.tools.items(), key=lambda item: item[1].rates.count)
            scopes += [(CALLS, tool, watch.rates, watch.latency) for tool, watch in busiest]
        known, self._entries = self._entries, {}
        for name, tool, scope, _ in scopes:
            entry = known.get((name, tool))
            if entry is None or entry[0] is not scope or entry[1] != scope.version:
                entry = scope, scope.version, list(_rates(scope, tool))
            self._entries[name, tool] = entry
        return [status for _, _, statuses in self._entries.values() for status in statuses] + [
            _amount(name, tool, level) for name, tool, _, level in scopes if level.count
        ]


def _rates(scope: Scope, tool: str | None) -> Iterator[MonitorStatus]:
    for at in positions(scope.started & (~AMOUNTS if tool is None else _OF_TOOLS)):
        name, window = RATES[at].name, scope.windows[at]
        yield MonitorStatus(
            metric=name,
            tool=tool,
            learning=window.usual_count < (LEARNED if tool is None else _LEARNED_FOR_TOOL),
            observed=window.observed,
            baseline=None if window.baseline is None else in_own_terms(name, window.baseline),
            current=in_own_terms(name, window.current) if window.size else None,
        )


def _amount(lane: str, tool: str | None, level: Level) -> MonitorStatus:
    tokens = lane == TURNS
    recent = level.recent[-level.window :]
    return MonitorStatus(
        metric="tokens_per_turn" if tokens else "latency_p95",
        tool=tool,
        learning=level.count < (LEARNED if tool is None else _LEARNED_FOR_TOOL),
        observed=level.count,
        baseline=None if level.high is None else level.mean if tokens else level.high,
        current=fmean(recent) if tokens else p95(recent),
    )
