"""What happens to a lane's baselines when an incident opens or ends, or a person accepts a change."""

from collections.abc import Iterator, Sequence
from typing import Final

from toolvitals_jobs.monitors.causes import Slice
from toolvitals_jobs.monitors.lane import Canary, Lane
from toolvitals_jobs.monitors.metrics import (
    AMOUNTS,
    ARGUMENT_SHAPE,
    LATENCY,
    MAIN,
    METRICS,
    POSITIONS,
    RATES,
    STATE_MIX,
    TOOL_MIX,
)
from toolvitals_jobs.monitors.observation import DEPLOYMENT, Observation
from toolvitals_jobs.monitors.probe import Probe
from toolvitals_jobs.monitors.scope import Scope
from toolvitals_jobs.monitors.windows import Level
from toolvitals_store.incidents import Change

_MAX_CANARIES: Final = 4
_CANARY_IDLE: Final = 500
_HEAD_START: Final = 3000.0
"""A change is as likely to come with a deployment as in this many other calls."""


def is_held(lane: Lane, probe: Probe) -> bool:
    return bool(lane.scope_of(probe).held & probe.bit) if probe.bit else lane.mix_of(probe).held


def hold(lane: Lane, probe: Probe, since_onset: Sequence[Observation]) -> None:
    """Take the incident's calls back out of the baseline, and stop learning."""
    _learn(lane, probe, since_onset, -1)
    if not probe.bit:
        lane.mix_of(probe).held = True
        return
    lane.scope_of(probe).held |= probe.bit
    if probe.tool is None:
        lane.trends.pop(POSITIONS[probe.metric], None)


def release(lane: Lane, probe: Probe) -> None:
    if probe.bit:
        lane.scope_of(probe).release(probe.bit)
    else:
        lane.mix_of(probe).held = False
    restart(lane, probe)


def restart(lane: Lane, probe: Probe, evidence: float = 0.0) -> None:
    if not probe.bit:
        lane.mix_of(probe).restart()
        return
    lane.scope_of(probe).restart(probe.bit, evidence)
    for canary in lane.canaries if probe.tool is None else ():
        canary.rates.restart(probe.bit, evidence)


def relearn(lane: Lane, since: int, *, metric: str | None = None, tool: str | None = None) -> None:
    """Make what came from index `since` on the baseline. Monitors in an open incident keep theirs."""
    recent = lane.history.read().split(since)[1].observations()
    by_tool: dict[str | None, list[Observation]] = {None: recent}
    for seen in recent:
        by_tool.setdefault(seen.tool, []).append(seen)
    for probe in _monitors(lane):
        if (
            metric not in (None, probe.metric)
            or (tool and probe.tool not in (None, tool))
            or is_held(lane, probe)
        ):
            continue
        if probe.bit:
            lane.scope_of(probe).forget(probe.bit)
        else:
            lane.mix_of(probe).forget()
        if probe.bit & AMOUNTS:
            # What was slow by the old level says nothing about the new one.
            _forget_levels(lane, probe)
        else:
            _learn(lane, probe, by_tool.get(probe.tool, ()), 1)
    for name in (metric,) if metric else METRICS:
        lane.floors[name] = lane.count + 1 if Probe(lane.name, name).bit & AMOUNTS else since
        lane.trends.pop(POSITIONS.get(name, -1), None)
    lane.canaries = []


def start_canary(lane: Lane, change: Change) -> None:
    if len(lane.canaries) == _MAX_CANARIES:
        idlest = min(lane.canaries, key=lambda canary: canary.last_index)
        if lane.count - idlest.last_index < _CANARY_IDLE:
            return
        lane.canaries.remove(idlest)
    dimension, rates = DEPLOYMENT.index(change.dimension), Scope()
    end = lane.history.pinned or lane.count + 1
    before = Slice(change.dimension, change.previous).of(lane.history.read().split(end)[0])
    by_floor: dict[int, int] = {}
    for at, metric in enumerate(RATES):
        floor = lane.floors.get(metric.name, 0)
        by_floor[floor] = by_floor.get(floor, 0) | 1 << at
    for floor, bits in by_floor.items():
        rates.learn(before.split(floor)[1].observations(), bits)
    rates.restart(MAIN, _HEAD_START)
    lane.canaries.append(Canary(dimension, change.value, rates, lane.count))


def _learn(lane: Lane, probe: Probe, observations: Sequence[Observation], sign: int) -> None:
    if probe.bit:
        own = (seen for seen in observations if probe.tool in (None, seen.tool))
        lane.scope_of(probe).learn(own, probe.bit, sign)
    else:
        uses = ((probe.category_of(seen), 0 if probe.parameter else seen.bucket) for seen in observations)
        lane.mix_of(probe).learn(((name, bucket) for name, bucket in uses if name is not None), sign)


def _forget_levels(lane: Lane, probe: Probe) -> None:
    if probe.tool is not None:
        lane.tools[probe.tool].latency = Level()
    elif probe.bit == LATENCY:
        lane.latency = Level()
    else:
        lane.tokens, lane.tokens_by_place = Level(lane.tokens.size), [Level() for _ in lane.tokens_by_place]


def _monitors(lane: Lane) -> Iterator[Probe]:
    yield from (Probe(lane.name, RATES[at].name) for at in lane.rates.detectors)
    yield from (Probe(lane.name, mix.name) for mix in (TOOL_MIX, STATE_MIX))
    for tool, watch in lane.tools.items():
        yield from (Probe(lane.name, RATES[at].name, tool) for at in watch.rates.detectors)
        yield from (
            Probe(lane.name, ARGUMENT_SHAPE.name, tool, parameter) for parameter in watch.shapes.mixes
        )
