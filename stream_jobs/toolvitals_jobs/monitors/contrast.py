"""Two samples of trials side by side, and the point in a stream where they differ most."""

from math import log
from typing import Final

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from toolvitals_jobs.monitors.trials import Numbers, Trials

_MIN_BEFORE: Final = 20
_LEAST_RATE: Final = 1e-9


def likelihood(events: float, trials: float, rate: float | None = None) -> float:
    """The log-likelihood of a sample at this rate, or at its own."""
    if not trials:
        return 0.0
    rate = min(max(events / trials if rate is None else rate, _LEAST_RATE), 1 - _LEAST_RATE)
    return events * log(rate) + (trials - events) * log(1 - rate)


class Contrast(Struct, frozen=True, array_like=True):
    trials_before: int = 0
    events_before: int = 0
    trials: int = 0
    events: int = 0

    @classmethod
    def between(cls, before: Trials, after: Trials) -> "Contrast":
        return cls(len(before), before.event_count, len(after), after.event_count)

    @classmethod
    def at(cls, trials: Trials, onset: int) -> "Contrast":
        return cls.between(*trials.split(onset))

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


def best_split(trials: Trials) -> tuple[float, int]:
    """The score of the likeliest rise, and the index of the observation at which it began."""
    places = np.flatnonzero(trials.events)
    # A rise is likeliest to begin where a stretch of events does.
    begins = (places == _MIN_BEFORE) | (places > _MIN_BEFORE) & (np.diff(places, prepend=-2) > 1)
    earlier, before = np.flatnonzero(begins), places[begins]
    later, after = len(places) - earlier, len(trials) - before
    rises = later * before > earlier * after
    if not rises.any():
        return 0.0, 0
    fits = np.where(rises, _likelihoods(earlier, before) + _likelihoods(later, after), -np.inf)
    onset = trials.at(before[fits.argmax()]).index
    score = Contrast.at(trials, onset).score
    return (score, onset) if score > 0 else (0.0, 0)


def _likelihoods(events: Numbers, trials: Numbers) -> NDArray[np.float64]:
    rates = np.clip(events / trials, _LEAST_RATE, 1 - _LEAST_RATE)
    fits: NDArray[np.float64] = events * np.log(rates) + (trials - events) * np.log(1 - rates)
    return fits
