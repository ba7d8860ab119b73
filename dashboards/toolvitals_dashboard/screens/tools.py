"""Which tool, and which parameter?"""

import difflib
import json
from itertools import pairwise
from typing import Final

import streamlit as st

from toolvitals_dashboard import address, charts
from toolvitals_dashboard.markers import change_markers
from toolvitals_dashboard.markup import draw
from toolvitals_dashboard.scope import Scope
from toolvitals_store.views import fleet, tools
from toolvitals_store.views.series import axis_of, measure, series
from toolvitals_store.views.window import Counts

_CHARTED: Final = ("param_compliance", "tool_error_rate", "latency_p95", "calls")


def show(scope: Scope) -> None:
    tool = address.get("tool")
    found = tools.by_tool(scope.window, tool)
    if tool:
        _one(scope, tool, found.get(tool))
    elif found:
        draw("tools.all", found)
    else:
        draw("parts.nothing")


def _one(scope: Scope, tool: str, counts: Counts | None) -> None:
    window = scope.window
    draw("tools.head", tool, counts)
    if counts is None:
        draw("parts.nothing")
        return
    status = fleet.status(window.store, scope.filters.agent, scope.filters.environment)
    monitors = {monitor.metric: monitor for monitor in status.monitors if monitor.tool == tool}
    axis = axis_of(window, counts["calls"])
    line = charts.Line(tool, series(window, axis, tool=tool, spread="latency"))
    relevant = [
        change for change in status.changes if change.dimension != "tool_definition" or change.value == tool
    ]
    changes = change_markers(relevant, axis)
    for name, column in zip(_CHARTED, st.columns(len(_CHARTED), border=True), strict=True):
        with column:
            monitor = monitors.get(name)
            draw("tools.headline", name, counts, monitor)
            if measure(name, counts)[0] is None:
                continue
            baseline = monitor.baseline if monitor and not monitor.learning else None
            charts.trend(axis, name, [line], baseline=baseline, markers=[marker for marker, _ in changes])
    if changes:
        draw("parts.changes", changes, axis.by_call)
    recent = window.latest(tools.SAMPLE_CALLS)
    sampled = recent.calls if recent is not window else None
    draw("tools.failures", tools.failures(recent, tool), sampled)
    left, right = st.columns(2, gap="medium")
    with left:
        draw("tools.shapes", tools.shapes(recent, tool), sampled)
    with right:
        draw("tools.definitions", history(tools.definitions(window.store, scope.filters, tool)))


def history(versions: list[tools.Version]) -> list[tuple[float, list[str]]]:
    """Each version as its difference from the one before, and the first in full. The newest comes first."""
    texts = [
        json.dumps(
            version.definition.model_dump(exclude_none=True), indent=2, ensure_ascii=False
        ).splitlines()
        for version in versions
    ]
    changes = [list(difflib.unified_diff(old, new, n=2, lineterm=""))[3:] for new, old in pairwise(texts)]
    changes += [[f" {line}" for line in text] for text in texts[-1:]]
    return [(version.first_seen, lines) for version, lines in zip(versions, changes, strict=True)]
