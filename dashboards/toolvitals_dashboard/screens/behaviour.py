"""How does the agent fail, and how does it recover?"""

from collections import Counter
from collections.abc import Sequence
from typing import Final

import streamlit as st

from toolvitals_dashboard import actions, address, charts, diagram, palette
from toolvitals_dashboard.markers import Marker
from toolvitals_dashboard.markup import draw, heading, render
from toolvitals_dashboard.scope import Scope
from toolvitals_dashboard.wording import words
from toolvitals_store.views import behaviour
from toolvitals_store.views.series import Axis, axis_of, series, turn_series
from toolvitals_store.views.window import Counts

_FEW_PATHS: Final = 5
_MORE_PATHS: Final = 50
# `st.html` drops SVG.
_INSERT: Final = "export default (it) => { it.parentElement.querySelector('.tv').innerHTML = it.data; }"


def show(scope: Scope) -> None:
    window = scope.window
    if window.empty:
        draw("parts.nothing")
        return
    axis = axis_of(window)
    points, turns = series(window, axis, spread="transitions"), turn_series(window, axis)
    shift = behaviour.shift(window, axis, points, turns)
    routes = diagram.routes(shift)
    states: Counter[str] = Counter()
    for (_, state), count in shift.current.items():
        states[state] += count
    left, right = st.columns([3, 2], gap="medium")
    with left:
        draw("behaviour.basis", shift, axis.by_call)
        picture = render("behaviour.diagram", diagram, diagram.arrows(routes), states)
        insert = st.components.v2.component(
            "diagram", html='<div class="tv"></div>', js=_INSERT, isolate_styles=False
        )
        insert(key="diagram", data=picture)
    with right:
        draw("behaviour.routes", [route for route in routes if route.moves or route.trend][:11])
    heading("States other than precise", "As shares of all calls and refusals.")
    state_mix(axis, points, turns, (), 200)
    left, right = st.columns(2, gap="medium")
    with left:
        repairs = behaviour.self_repair(window)
        kinds: Counter[str] = sum((Counter(model.failures) for model in repairs), Counter())
        draw("behaviour.self_repair", repairs[:4], [kind for kind, _ in kinds.most_common(12)])
    with right:
        _review_queue(scope)


def state_mix(
    axis: Axis,
    points: dict[float, Counts],
    turns: dict[float, Counts],
    markers: Sequence[Marker],
    height: int,
) -> None:
    counts: dict[float, Counter[str]] = {}
    for x, point in (*points.items(), *turns.items()):
        for (_, state), count in behaviour.transitions_in(point["transitions"]).items():
            counts.setdefault(x, Counter())[words(state)] += count
    colours = {words(state): palette.look(state).colour for state in reversed(palette.STATES)}
    charts.mix(axis, counts, colours=colours, leave_out="precise", markers=markers, height=height)


def _review_queue(scope: Scope) -> None:
    paths = behaviour.novel_paths(scope.window)
    waiting = [path for path in paths if not path.decision]
    heading(
        "Novel paths to review",
        "Approving proposes a fallback; rejecting, a guard rule.",
    )
    agent = scope.filters.agent, scope.filters.environment
    shown = _MORE_PATHS if address.get("paths") else _FEW_PATHS
    for path in waiting[:shown]:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            draw("behaviour.path", path)
            actions.button("Approve", *agent, "approve_path", path.route, done="Approved")
            actions.button("Reject", *agent, "reject_path", path.route, done="Rejected")
    decided = [path for path in paths if path.decision][:20]
    draw("behaviour.reviewed", decided, len(waiting), shown, shown < _MORE_PATHS)
