"""The run-aware drift detector. Failures cluster within runs, so a run may count only once."""

from collections.abc import Hashable
from typing import Final

from msgspec import Struct
from river.base import DriftDetector

from toolvitals.recent import keep
from toolvitals_jobs.monitors.chart import Chart, bucket_of

THIRD_FACTOR: Final = 2.0
"""Most changes show in first failures, so the chart of third failures needs this much more evidence."""
_MAX_RUNS: Final = 10_000


class Gate(Struct, array_like=True, gc=False):
    """How often a run has failed, up to three times: one bit for each metric."""

    once: int = 0
    twice: int = 0
    thrice: int = 0

    def fail(self, metrics: int) -> None:
        self.thrice |= self.twice & metrics
        self.twice |= self.once & metrics
        self.once |= metrics


class RunAwareDetector(DriftDetector):
    """Detects a rise in failures that come in clusters.

    One chart follows each run up to its first failure, another up to its third.

    >>> detector = RunAwareDetector()
    >>> for call in range(3000):
    ...     detector.update(call % (50 if call < 2000 else 5) == 0, run=call // 4)
    ...     if detector.drift_detected:
    ...         break
    >>> 2000 < call < 2100
    True
    """

    def __init__(self, false_alarms_per_million: float = 1.1) -> None:
        super().__init__()
        self.false_alarms_per_million = false_alarms_per_million
        self.first = Chart()
        self.third = Chart()
        self._runs: dict[Hashable, tuple[int, Gate]] = {}

    def update(self, x: float, run: Hashable = None) -> None:
        """Take one call: `x` is true for a failure. With no `run`, the call is a run of its own."""
        if self._drift_detected:
            self.first, self.third, self._drift_detected = Chart(), Chart(), False
        step, gate = self._runs.get(run) or (0, Gate())
        if run is not None:
            keep(self._runs, run, (step + 1, gate), _MAX_RUNS)
        bucket = bucket_of(step)
        self.first.pending[bucket] += not gate.once
        self.third.pending[bucket] += not gate.thrice
        if x:
            if not gate.once or (gate.twice and not gate.thrice):
                threshold = 1e6 / self.false_alarms_per_million
                self._drift_detected = self.hit(bucket, bool(gate.once), threshold)
            gate.fail(1)

    def hit(self, bucket: int, third: bool, threshold: float) -> bool:
        """Judge a run's first or third failure. For callers that share their gates between detectors."""
        chart = self.third if third else self.first
        chart.hit(bucket)
        return chart.evidence > threshold * (THIRD_FACTOR if third else 1)

    def restart(self, evidence: float = 0.0) -> None:
        """Keep the baseline, and start gathering evidence anew."""
        self.first.restart(evidence)
        self.third.restart(evidence)
