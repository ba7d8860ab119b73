"""Turns alarms into drift incidents: joins related ones, revises their causes, and ends them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import numpy as np
from msgspec import Struct, field

from toolvitals_jobs.monitors import baselines, joining
from toolvitals_jobs.monitors.case import Case, in_own_terms
from toolvitals_jobs.monitors.changes import TOOL_DEFINITION, Changes
from toolvitals_jobs.monitors.lane import Lane
from toolvitals_jobs.monitors.ledger import IDLE_SECONDS, Ledger
from toolvitals_jobs.monitors.metrics import METRICS, RATES, TOOL_MIX
from toolvitals_jobs.monitors.observation import Observation
from toolvitals_jobs.monitors.probe import Probe
from toolvitals_jobs.monitors.settings import DetectionSettings
from toolvitals_jobs.monitors.study import Study, matters, study
from toolvitals_jobs.monitors.trials import TOOL, Trials
from toolvitals_store.incidents import Change, Recovery, Signal

_MAX_OPEN: Final = 12
_MAX_SIGNALS: Final = 12
_MAX_CHANGES: Final = 5
_REVISIONS: Final = (150, 490, 1500)
"""Observations after the alarm at which the causes are worked out again, with more to go on."""
_REFRESH: Final = 16
_JUST_BEFORE: Final = 500
_MIX_WAITS: Final = 300
_LONGEST_SNOOZE: Final = 2048
_CORROBORATES: Final = 7.0
_WORTH_A_LOOK: Final = 500.0
_MENDING: Final = 3.0


class Inquiry(Struct):
    case: Case
    heard_at: float
    """When, by the log's clock, a call last bore on it."""
    probes: list[Probe] = field(default_factory=list)
    onsets: dict[str, int] = field(default_factory=dict)
    """The earliest in each lane."""
    age: int = 0


class DriftState(Struct):
    inquiries: dict[str, Inquiry] = field(default_factory=dict)
    snoozed: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Monitors whose last alarm came to nothing: until which index, and for how long."""
    has_usage: bool = False


@dataclass(slots=True)
class Drift:
    state: DriftState
    lanes: dict[str, Lane]
    changes: Changes
    ledger: Ledger
    settings: DetectionSettings

    def alarm(self, probe: Probe, seen: Observation) -> None:
        lane, snoozed = self.lanes[probe.lane], self.state.snoozed
        key = f"{probe.lane} {probe.metric} {probe.tool} {probe.parameter}"
        until, span = snoozed.get(key, (0, 0))
        if seen.index < until or baselines.is_held(lane, probe):
            return
        span = span if seen.index < until + _LONGEST_SNOOZE else 0
        if probe.metric == TOOL_MIX.name and not span:
            # A new mix often comes with failures, which should be the news. Give them time to show.
            snoozed[key] = seen.index + _MIX_WAITS, _MIX_WAITS
            return
        everything = lane.history.read()
        history = self._bearing(everything, probe)
        found = study(probe, history, self.changes.deployments)
        if found is not None and found.matters(self.settings):
            self._take(found, seen, everything)
            return
        # A change that is real but small would alarm again at each failure until the baseline has followed.
        if len(snoozed) > 1000:
            snoozed.clear()
        span = min(2 * span or 32, _LONGEST_SNOOZE)
        snoozed[key] = seen.index + span, span
        baselines.restart(lane, probe, 1e5 / self.settings.false_alarms_per_million)

    def follow(self, lane: str, seen: Observation) -> None:
        for incident_id, inquiry in list(self.state.inquiries.items()):
            case = inquiry.case
            if case.probe.lane != lane:
                continue
            if case.follow(seen):
                inquiry.heard_at = self.ledger.now
                if case.recovered:
                    self.close(incident_id, seen.time, case.recovery())
                    continue
                # The figures stay those of the trouble, undiluted by the recovery.
                due = case.trials % _REFRESH == 0 and case.healing.evidence < _MENDING and not case.in_lull
                if due and matters(case.probe, case.before, case.after, self.settings):
                    self._describe(incident_id)
            # Blocked calls show no recovery, so they would wear the trouble down to a few chance failures.
            if seen.blocked and not seen.bad:
                continue
            if inquiry.age + 1 in _REVISIONS and case.in_lull and case.healing.evidence < _MENDING:
                continue  # The revision waits to see whether the trouble comes back.
            inquiry.age += 1
            if inquiry.age in _REVISIONS and case.healing.evidence < _MENDING:
                self._revise(incident_id)

    def advance(self, now: float) -> None:
        for incident_id, inquiry in list(self.state.inquiries.items()):
            if now >= (end := inquiry.heard_at + IDLE_SECONDS):
                self.close(incident_id, end, Recovery(reason="traffic_stopped"))

    def close(self, incident_id: str, time: float, recovery: Recovery) -> None:
        inquiry = self.state.inquiries.pop(incident_id)
        case = inquiry.case
        for probe in inquiry.probes:
            baselines.release(self.lanes[probe.lane], probe)
        for name, onset in inquiry.onsets.items():
            lane = self.lanes[name]
            earliest = lane.history.pinned or onset
            self._pin(lane)
            if recovery.reason == "accepted":
                tools = {case.tool, *(probe.tool for probe in inquiry.probes if probe.tool)}
                for tool in (None,) if None in tools else tools:
                    baselines.relearn(lane, onset, tool=tool)
            elif lane.history.pinned is None:
                # The next change is to be compared with normal times.
                end = case.healing.since if case.recovered and name == case.probe.lane else lane.count + 1
                everything = lane.history.read().observations()
                lane.history.rewrite([seen for seen in everything if not earliest <= seen.index < end])
        self.ledger.resolve(incident_id, time, recovery)

    def _take(self, signal: Study, seen: Observation, history: Trials) -> None:
        inquiries = self.state.inquiries
        incident_id = next(self._related(signal, seen.at_call), None)
        if incident_id is None and len(inquiries) >= _MAX_OPEN:
            incident_id = next(reversed(inquiries))
        if incident_id is not None:
            headline = inquiries[incident_id].case.probe
            self._join(incident_id, signal, history)
            if signal.probe.metric != headline.metric and _rank(signal.probe) <= _rank(headline):
                self._revise(incident_id)
            return
        incident = self.ledger.draft("drift", signal.probe.metric, signal.onset, seen)
        self.ledger.open[incident.id] = incident
        inquiries[incident.id] = Inquiry(Case.of(signal, seen.index), self.ledger.now)
        self._join(incident.id, signal, history)
        if self._corroborate(incident.id, signal, seen.at_call, history):
            self._revise(incident.id)
        self._describe(incident.id)
        self.ledger.begin(incident)

    def _related(self, signal: Study, at_call: int) -> Iterator[str]:
        for incident_id, inquiry in reversed(self.state.inquiries.items()):
            case, detected = inquiry.case, self.ledger.open[incident_id].detected_at_call
            if joining.related(signal, at_call, case, detected) and not joining.would_hide(signal, case):
                yield incident_id

    def _corroborate(self, incident_id: str, first: Study, at_call: int, history: Trials) -> bool:
        """Look for failures behind the first signal now, since the alert is sent only once."""
        lane = self.lanes[first.probe.lane]
        found, case = False, Case.of(first, first.onset.index)
        for at, detector in lane.rates.detectors.items():
            probe = Probe(lane.name, RATES[at].name)
            hint = max(detector.first.evidence, detector.third.evidence)
            if _rank(probe) or hint < _WORTH_A_LOOK or baselines.is_held(lane, probe):
                continue
            if (signal := study(probe, self._bearing(history, probe), self.changes.deployments)) is None:
                continue
            # With a deployment in common the onset is given, not searched for, so less evidence will do.
            clear = signal.gated.score > _CORROBORATES or joining.share_deployment(signal, case)
            if clear and signal.matters(self.settings) and joining.related(signal, at_call, case, at_call):
                self._join(incident_id, signal, history)
                found = True
        return found

    def _join(self, incident_id: str, signal: Study, history: Trials) -> None:
        inquiry, incident = self.state.inquiries[incident_id], self.ledger.open[incident_id]
        probe, onset = signal.probe, signal.onset.index
        lane = self.lanes[probe.lane]
        baselines.hold(lane, probe, history.split(onset)[1].observations())
        inquiry.probes.append(probe)
        inquiry.onsets[lane.name] = min(onset, inquiry.onsets.get(lane.name, onset))
        self._pin(lane)
        listed = {(other.metric, other.tool) for other in incident.signals}
        if (probe.metric, signal.tool) not in listed and len(listed) < _MAX_SIGNALS:
            before, after = (in_own_terms(probe.metric, level) for level in signal.levels)
            incident.signals.append(Signal(metric=probe.metric, tool=signal.tool, before=before, after=after))
            self.ledger.touch(incident)

    def _revise(self, incident_id: str) -> None:
        inquiry = self.state.inquiries[incident_id]
        rank = min(map(_rank, inquiry.probes))
        candidates: dict[tuple[str, str], Probe] = {}
        for probe in inquiry.probes:
            if _rank(probe) == rank and (probe.tool is None or (probe.lane, probe.metric) not in candidates):
                candidates[probe.lane, probe.metric] = probe
        # What was deployed after the alarm is an answer to it, not its cause.
        alarm = self.ledger.open[incident_id].detected_at_call
        signals, changes = [], [change for change in self.changes.deployments if change.at_call <= alarm]
        histories = {name: self.lanes[name].history.read() for name in {name for name, _ in candidates}}
        for probe in candidates.values():
            history = self._bearing(histories[probe.lane], probe, incident_id)
            signal = study(probe, history, changes)
            # A later, larger change is not the one that this incident is about.
            if signal and signal.matters(self.settings) and signal.onset.at_call <= alarm + _JUST_BEFORE:
                signals.append(signal)
        if signals:
            headline = joining.root(signals)
            inquiry.case = Case.of(headline, self.lanes[headline.probe.lane].count)
            self._describe(incident_id)

    def _describe(self, incident_id: str) -> None:
        case, incident = self.state.inquiries[incident_id].case, self.ledger.open[incident_id]
        case.describe(incident, has_usage=self.state.has_usage)
        earliest = incident.began_at_call - max(
            _JUST_BEFORE, incident.detected_at_call - incident.began_at_call
        )
        incident.changes = [
            change
            for change in self.changes.all
            if earliest <= change.at_call <= incident.detected_at_call and _concerns(change, case)
        ][-_MAX_CHANGES:] or incident.changes
        self.ledger.touch(incident)

    def _bearing(self, history: Trials, probe: Probe, incident_id: str = "") -> Trials:
        """What bears on a monitor: not an earlier baseline, nor a tool that has an incident of its own."""
        floor = self.lanes[probe.lane].floors.get(probe.metric, 0)
        taken = {
            inquiry.case.tool
            for other, inquiry in self.state.inquiries.items()
            if other != incident_id
            and inquiry.case.probe.metric == probe.metric
            and inquiry.case.tool != probe.tool
        }
        if taken and (incident_id or probe.tool):
            history = history.where(
                ~np.isin(history[TOOL], [hash(tool) for tool in taken if tool is not None])
            )
        return history.split(floor)[1]

    def _pin(self, lane: Lane) -> None:
        onsets = (inquiry.onsets.get(lane.name) for inquiry in self.state.inquiries.values())
        lane.history.pinned = min(filter(None, onsets), default=None)


def _rank(probe: Probe) -> int:
    return METRICS[probe.metric].rank


def _concerns(change: Change, case: Case) -> bool:
    return change.dimension != TOOL_DEFINITION or case.tool in (None, change.value)
