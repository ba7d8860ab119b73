"""Which signals belong to one incident, and which of them is its headline."""

from collections.abc import Sequence
from typing import Final

from toolvitals_jobs.monitors.case import Case
from toolvitals_jobs.monitors.causes import Slice
from toolvitals_jobs.monitors.metrics import ARGUMENT_SHAPE, ERRORS, METRICS, STATE_MIX, TOOL_MIX
from toolvitals_jobs.monitors.observation import DEPLOYMENT
from toolvitals_jobs.monitors.study import Study

_SLACK: Final = 300
"""Calls by which an onset may be off, besides half of the time it took to show."""
_FOLLOW_FROM_FAILURES: Final = ("retry_rate", "storm_rate", "self_repair_rate", STATE_MIX.name)
_SERIOUS: Final = 2
_EXPLAINS_ERRORS: Final = 0.8


def related(signal: Study, at_call: int, case: Case, detected_at_call: int) -> bool:
    metric, headline = METRICS[signal.probe.metric], METRICS[case.probe.metric]
    if share_deployment(signal, case):
        return True
    if metric is ARGUMENT_SHAPE:
        # The other face of a parameter that already fails, however late it shows.
        if signal.parameter == case.parameter and case.tool in (None, signal.tool):
            return True
        # A model that takes to another way of writing dates does so for every tool.
        if any((seen.shapes or {}).get(case.parameter) == signal.probe.category for seen in case.examples):
            return _overlap(signal, at_call, case, detected_at_call)
    follows = metric.name in _FOLLOW_FROM_FAILURES and headline.rank == 0
    if signal.tool and case.tool and signal.tool != case.tool and not follows:
        return False
    if follows or (metric is headline and signal.probe.bit and case.tool in (None, signal.tool)):
        return signal.probe.lane == case.probe.lane or _overlap(signal, at_call, case, detected_at_call)
    ours, theirs = _deployments(signal.slices), _deployments(case.slices)
    if {dimension for dimension, _ in ours} & {dimension for dimension, _ in theirs}:
        return False
    return _overlap(signal, at_call, case, detected_at_call)


def share_deployment(signal: Study, case: Case) -> bool:
    return bool(_deployments(signal.slices) & _deployments(case.slices))


def would_hide(signal: Study, case: Case) -> bool:
    """The alert of a new mix of tools was only information, which may have reached nobody on call."""
    return case.probe.metric == TOOL_MIX.name and METRICS[signal.probe.metric].rank <= _SERIOUS


def root(signals: Sequence[Study]) -> Study:
    """Of signals of one rank, the largest. Bad names and arguments lead the errors that they explain."""
    return max(signals, key=lambda s: s.rates.excess * (_EXPLAINS_ERRORS if s.probe.bit == ERRORS else 1))


def _deployments(slices: Sequence[Slice]) -> set[tuple[str, str | int]]:
    return {(part.dimension, part.value) for part in slices if part.dimension in DEPLOYMENT}


def _overlap(signal: Study, at_call: int, case: Case, detected_at_call: int) -> bool:
    spans = (signal.onset.at_call, at_call), (case.onset.at_call, detected_at_call)
    return (
        max(onset - (alarm - onset) / 2 for onset, alarm in spans) <= min(at_call, detected_at_call) + _SLACK
    )
