"""The rate monitors of one population: an agent's calls, one tool's, or a new model's."""

from collections import Counter
from collections.abc import Iterable
from typing import Final

from msgspec import Struct, field

from toolvitals_jobs.monitors.detector import RunAwareDetector
from toolvitals_jobs.monitors.metrics import RATES, TOOL_SHARE, positions
from toolvitals_jobs.monitors.observation import Observation
from toolvitals_jobs.monitors.tally import CAPACITY, Tally, trial
from toolvitals_jobs.monitors.windows import RateWindow

_BLOCK: Final = 100
_TALLIED: Final = CAPACITY // _BLOCK * _BLOCK
_LEAST_KNOWN: Final = 50


class Scope(Struct, gc=False):
    of_tool: bool = False
    """A tool's scope follows each run's first failure with that tool, and no third."""
    detectors: dict[int, RunAwareDetector] = field(default_factory=dict)
    windows: dict[int, RateWindow] = field(default_factory=dict)
    started: int = 0
    held: int = 0
    """The rates that are in an open incident. They neither alarm nor learn."""
    failures: dict[int, int] = field(default_factory=dict)
    """By rate, since the windows last slid."""
    count: int = 0
    slides_at: int = 1
    version: int = 0
    """Rises whenever a window or a baseline has changed."""
    tally: Tally = field(default_factory=Tally)

    def observe(self, seen: Observation, first: int, third: int, threshold: float) -> int:
        """Count a trial in these charts, and give the rates that alarm.

        `threshold` is that of a monitor with all of the false alarms.
        """
        known, bad = seen.known, seen.bad
        if known & ~self.started:
            self._start(known)
        if self.held:
            first, third = first & ~self.held, third & ~self.held
        self.tally.packed += trial(known, first, third, seen.bucket)
        if bad:
            for at in positions(bad):
                self.failures[at] = self.failures.get(at, 0) + 1
        self.count += 1
        if self.count == self.slides_at:
            self._slide()
        if not bad:
            return 0
        alarms = 0
        for at in positions(bad & first | seen.third_hits & third):
            share = TOOL_SHARE if self.of_tool else RATES[at].share
            is_third = not first >> at & 1
            self._hand_over(at, is_third)
            alarms |= self.detectors[at].hit(seen.bucket, is_third, threshold / share) << at
        return alarms

    def learn(self, observations: Iterable[Observation], rates: int, sign: int = 1) -> None:
        """Add past observations to the baselines of these rates, or take them out."""
        tally = Counter(
            (seen.bucket, seen.known, seen.bad, seen.first_for_tool, 0, 0)
            if self.of_tool
            else (seen.bucket, seen.known, seen.bad, seen.first, seen.third, seen.third_hits)
            for seen in observations
        )
        self._fold()
        self._hand_over_all()
        for (bucket, known, bad, first, third, third_hits), times in tally.items():
            self._start(known & rates)
            count = times * sign
            for at in positions(known & rates):
                self.windows[at].learn(count, count * (bad >> at & 1))
            for at in positions(first & rates):
                self.detectors[at].first.learn(bucket, count, count * (bad >> at & 1))
            for at in positions(third & rates):
                self.detectors[at].third.learn(bucket, count, count * (third_hits >> at & 1))

    def usual_before(self, rates: int, streak: int) -> float:
        """The highest baseline of these rates without a streak of failures, or 0 while little is known."""
        usual = 0.0
        for at in positions(rates & self.started):
            window = self.windows[at]
            if (count := window.usual_count - streak) >= _LEAST_KNOWN:
                usual = max(usual, (window.usual_failures - streak) / count)
        return usual

    def restart(self, rates: int, evidence: float = 0.0) -> None:
        self._hand_over_all()
        for at in positions(rates & self.started):
            self.detectors[at].restart(evidence)

    def release(self, rates: int) -> None:
        self._fold()
        self.held &= ~rates
        self.restart(rates)

    def forget(self, rates: int) -> None:
        self._fold()
        self._hand_over_all()
        for at in positions(rates & self.started):
            self.detectors[at] = RunAwareDetector()
            self.windows[at].usual_count = self.windows[at].usual_failures = 0.0

    def _start(self, rates: int) -> None:
        for at in positions(rates & ~self.started):
            self.detectors[at], self.windows[at] = RunAwareDetector(), RateWindow()
        self.started |= rates

    def _hand_over(self, at: int, third: bool) -> None:
        if any(trials := self.tally.take_chart(at, third)):
            detector = self.detectors[at]
            (detector.third if third else detector.first).count(trials)

    def _hand_over_all(self) -> None:
        for at in self.detectors:
            self._hand_over(at, False)
            if not self.of_tool:
                self._hand_over(at, True)

    def _slide(self) -> None:
        count = self.count
        # A young scope slides more often, so that its first figures show early.
        self.slides_at = count + (1 if count < 10 else 10 if count < 3 * _BLOCK else _BLOCK)
        self._fold()
        if count % _TALLIED == 0:
            self._hand_over_all()

    def _fold(self) -> None:
        for at, count in enumerate(self.tally.take_windows()):
            if count:
                self.windows[at].add(count, self.failures.get(at, 0), held=bool(self.held >> at & 1))
        self.failures = {}
        self.version += 1
