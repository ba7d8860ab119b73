"""Two samples of trials side by side, and the point in a stream where they differ most."""

from bisect import bisect_left
from collections.abc import Sequence
from math import log
from operator import itemgetter
from typing import Final

from msgspec import Struct

from toolvitals_jobs.monitors.probe import Point

_MIN_BEFORE: Final = 20
_event = itemgetter(1)


def split(points: Sequence[Point], onset: int) -> tuple[Sequence[Point], Sequence[Point]]:
    place = bisect_left(points, onset, key=lambda point: point[0].index)
    return points[:place], points[place:]


def likelihood(events: float, trials: float, rate: float | None = None) -> float:
    """The log-likelihood of a sample at this rate, or at its own."""
    if not trials:
        return 0.0
    rate = min(max(events / trials if rate is None else rate, 1e-9), 1 - 1e-9)
    return events * log(rate) + (trials - events) * log(1 - rate)


class Contrast(Struct, frozen=True, array_like=True):
    trials_before: int = 0
    events_before: int = 0
    trials: int = 0
    events: int = 0

    @classmethod
    def between(cls, before: Sequence[Point], after: Sequence[Point]) -> "Contrast":
        return cls(len(before), sum(map(_event, before)), len(after), sum(map(_event, after)))

    @classmethod
    def at(cls, points: Sequence[Point], onset: int) -> "Contrast":
        return cls.between(*split(points, onset))

    @property
    def before(self) -> float:
        return self.events_before / self.trials_before if self.trials_before else 0.0

    @property
    def after(self) -> float:
        return self.events / self.trials if self.trials else 0.0

    @property
    def excess(self) -> float:
        """Events beyond those that the earlier rate would have given."""
        return self.events - self.trials * self.before

    @property
    def score(self) -> float:
        """The log-likelihood ratio of a rise against no change."""
        if self.after <= self.before:
            return 0.0
        apart = likelihood(self.events_before, self.trials_before) + likelihood(self.events, self.trials)
        return apart - likelihood(self.events_before + self.events, self.trials_before + self.trials)

    def __sub__(self, part: "Contrast") -> "Contrast":
        return Contrast(
            self.trials_before - part.trials_before,
            self.events_before - part.events_before,
            self.trials - part.trials,
            self.events - part.events,
        )


def best_split(points: Sequence[Point]) -> tuple[float, int]:
    """The score of the likeliest rise, and the index of the observation at which it began."""
    places = [place for place, (_, hit) in enumerate(points) if hit]
    best, onset, previous = 0.0, 0, -2
    for earlier, place in enumerate(places):
        # A rise is likeliest to begin where a stretch of events does.
        if place >= _MIN_BEFORE and place > previous + 1:
            score = Contrast(place, earlier, len(points) - place, len(places) - earlier).score
            if score > best:
                best, onset = score, points[place][0].index
        previous = place if place >= _MIN_BEFORE else previous
    return best, onset
