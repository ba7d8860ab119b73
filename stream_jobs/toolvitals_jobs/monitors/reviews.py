"""Slower looks at a lane: improvements, by ADWIN, and selection that is worse late or among many tools."""

from collections import Counter
from operator import attrgetter
from typing import Final

from toolvitals_jobs.monitors import baselines, wording
from toolvitals_jobs.monitors.case import in_own_terms
from toolvitals_jobs.monitors.causes import CLEAR, Slice, slices
from toolvitals_jobs.monitors.contrast import Contrast
from toolvitals_jobs.monitors.drift import Drift
from toolvitals_jobs.monitors.lane import Lane
from toolvitals_jobs.monitors.ledger import MAX_EXAMPLES, example
from toolvitals_jobs.monitors.metrics import MAIN, METRICS, RATES, SELECTION, positions
from toolvitals_jobs.monitors.observation import DEPLOYMENT, Observation
from toolvitals_jobs.monitors.probe import Probe
from toolvitals_jobs.monitors.study import study
from toolvitals_jobs.monitors.trend import Trend
from toolvitals_jobs.monitors.trials import Trials

BLOCK: Final = 32
_MIN_TRIALS: Final = 4
_PATTERN_EVIDENCE: Final = 12.0
_PATTERN_RATIO: Final = 2.0
_PATTERN_EVERY: Final = 8192
_PATTERN_FAILURES: Final = 15
_masks = attrgetter("first", "bad")


def follow_trends(lane: Lane, seen: Observation, drift: Drift) -> None:
    """Call after each `BLOCK` observations."""
    block = Counter(map(_masks, lane.history.latest[-BLOCK:])).items()
    troubled = {probe.metric for inquiry in drift.state.inquiries.values() for probe in inquiry.probes}
    for at in positions(MAIN & lane.rates.started):
        if RATES[at].name in troubled:
            lane.trends.pop(at, None)
            continue
        if not any(lane.rates.detectors[at].first.events):
            continue
        trials = events = 0
        for (first, bad), times in block:
            if first >> at & 1:
                trials, events = trials + times, events + times * (bad >> at & 1)
        if trials < _MIN_TRIALS:
            continue
        if at not in lane.trends:
            lane.trends[at] = Trend([])
        change = lane.trends[at].update(events * BLOCK / trials)
        if change > 0:
            drift.alarm(Probe(lane.name, RATES[at].name), seen)
        elif change < 0:
            _improved(lane, Probe(lane.name, RATES[at].name, falling=True), seen, drift)


def find_patterns(lane: Lane, seen: Observation, drift: Drift, reported: list[str]) -> None:
    """These are standing weaknesses, not changes, so each is mentioned once."""
    count, detector = lane.count, lane.rates.detectors.get(positions(SELECTION)[0])
    due = count % _PATTERN_EVERY == 0 or count & (count - 1) == 0
    if not due or detector is None or sum(detector.first.events) < _PATTERN_FAILURES or lane.history.pinned:
        return
    probe, history = Probe(lane.name, RATES[0].name), lane.history.read()
    trials = probe.gated(history, third=False)
    for dimension in ("turn_depth", "tools_offered"):
        if dimension in reported or (part := _weakest(trials, dimension)) is None:
            continue
        outcomes = probe.outcomes(history)
        inside = part.of(outcomes)
        rates = Contrast.between(outcomes.where(~part.among(outcomes)), inside)
        if rates.after - rates.before < drift.settings.min_points / 100:
            continue
        reported.append(dimension)
        failures = inside.where(inside.events).observations()
        notice = drift.ledger.draft("pattern", probe.metric, failures[0], seen)
        notice.title = (
            f"Selection is worse{wording.context([part])}: wrong or unknown tool in "
            f"{wording.percent(rates.after)} of calls, against {wording.percent(rates.before)} otherwise"
        )
        notice.before, notice.after = (in_own_terms(probe.metric, x) for x in (rates.before, rates.after))
        notice.failures, notice.calls = rates.events, rates.trials
        notice.causes = [part.cause()]
        notice.runs_affected = len({other.run for other in failures})
        notice.examples = [example(other, SELECTION) for other in failures[-MAX_EXAMPLES:]]
        drift.ledger.mention(notice)


def _weakest(trials: Trials, dimension: str) -> Slice | None:
    whole, best, least = Contrast.at(trials, 0), None, _PATTERN_EVIDENCE
    for candidate, part in slices(trials, 0, dimension):
        rest = whole - part
        contrast = Contrast(rest.trials, rest.events, part.trials, part.events)
        if contrast.score > least and contrast.after >= _PATTERN_RATIO * contrast.before:
            best, least = candidate, contrast.score
    return best


def _improved(lane: Lane, probe: Probe, seen: Observation, drift: Drift) -> None:
    floor = lane.floors.get(probe.metric, 0)
    found = study(probe, lane.history.read().split(floor)[1], drift.changes.deployments)
    if found is None or found.gated.score < 2 * CLEAR or not found.matters(drift.settings):
        return
    # From now on, going back to the old rate is a regression.
    baselines.relearn(lane, found.onset.index, metric=probe.metric)
    before, after = found.levels
    notice = drift.ledger.draft("improvement", probe.metric, found.onset, seen)
    problem = METRICS[probe.metric].problem
    notice.title = f"Improved: {problem} in {wording.percent(after)} of calls (was {wording.percent(before)})"
    notice.before, notice.after = in_own_terms(probe.metric, before), in_own_terms(probe.metric, after)
    notice.calls, notice.failures = found.rates.trials, found.rates.trials - found.rates.events
    notice.causes = [part.cause() for part in found.slices if part.dimension in DEPLOYMENT]
    drift.ledger.mention(notice)
