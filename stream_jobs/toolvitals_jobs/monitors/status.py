"""The `status` document: each monitor's window and baseline, and whether it is still learning."""

from collections.abc import Iterator
from heapq import nlargest
from statistics import fmean
from typing import Final

from toolvitals_jobs.monitors.case import in_own_terms
from toolvitals_jobs.monitors.lane import Lane
from toolvitals_jobs.monitors.metrics import AMOUNTS, MAIN, RATES, positions
from toolvitals_jobs.monitors.scope import Scope
from toolvitals_jobs.monitors.windows import Level, p95
from toolvitals_store.incidents import MonitorStatus

_LEARNED: Final = 1000
"""Monitors alarm from a tenth of this, but only on large changes."""
_LEARNED_FOR_TOOL: Final = 200
_MAX_TOOLS: Final = 50


class StatusBoard:
    """Remembers each tool's rates, since few of them change between two publications."""

    def __init__(self) -> None:
        self._rates: dict[str | None, tuple[Scope, int, list[MonitorStatus]]] = {}

    def monitors(self, lane: Lane) -> list[MonitorStatus]:
        busiest = nlargest(_MAX_TOOLS, lane.tools.items(), key=lambda item: item[1].rates.count)
        scopes: dict[str | None, Scope] = {None: lane.rates}
        scopes.update((tool, watch.rates) for tool, watch in busiest)
        known, self._rates = self._rates, {}
        for tool, scope in scopes.items():
            entry = known.get(tool)
            if entry is None or entry[0] is not scope or entry[1] != scope.version:
                entry = scope, scope.version, list(_rates(scope, tool))
            self._rates[tool] = entry
        rates = [status for _, _, statuses in self._rates.values() for status in statuses]
        return [*rates, *_amounts(lane.latency, lane.tokens)]


def _rates(scope: Scope, tool: str | None) -> Iterator[MonitorStatus]:
    for at in positions(scope.started & (~AMOUNTS if tool is None else MAIN)):
        name, window = RATES[at].name, scope.windows[at]
        yield MonitorStatus(
            metric=name,
            tool=tool,
            learning=window.usual_count < (_LEARNED if tool is None else _LEARNED_FOR_TOOL),
            observed=window.observed,
            baseline=None if window.baseline is None else in_own_terms(name, window.baseline),
            current=in_own_terms(name, window.current) if window.size else None,
        )


def _amounts(latency: Level, tokens: Level) -> Iterator[MonitorStatus]:
    for metric, level, usual, summary in (
        ("latency_p95", latency, latency.high, p95),
        ("tokens_per_turn", tokens, tokens.mean or None, fmean),
    ):
        if level.count:
            current, learning = summary(level.recent[-level.size :]), level.count < _LEARNED
            yield MonitorStatus(
                metric=metric, learning=learning, observed=level.count, baseline=usual, current=current
            )
