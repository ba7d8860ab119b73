"""A Shiryaev-Roberts chart for a rise in the odds of an event, against a baseline that it learns."""

from collections.abc import Iterable
from operator import add
from typing import Final

from msgspec import Struct, field

BUCKETS: Final = 6
WARM_UP: Final = 100
MEMORY: Final = 30_000
"""Trials. Older ones fade, so a baseline follows slow change."""
_ODDS: Final = (1.4, 2.0, 7.0)
"""Rises to look for. The smallest is below any that matters, as a baseline absorbs part of a slow alarm."""


def bucket_of(step: int) -> int:
    """Failures depend on the place in a run: calls 1, 2, 3-4, 5-8, 9-16 and the rest are counted apart."""
    return step.bit_length() if step < 16 else BUCKETS - 1


def per_bucket() -> list[float]:
    return [0.0] * BUCKETS


def expected_events(fresh: list[float], trials: list[float], events: list[float]) -> float:
    """How many of the `fresh` trials the baseline expects to be events. Thin buckets lean on the rest."""
    overall = (sum(events) + 1) / (sum(trials) + 2)
    weight = 1 / overall if overall > 0.05 else 20.0
    prior, expected = weight * overall, 0.0
    for bucket, count in enumerate(fresh):
        if count:
            expected += count * (events[bucket] + prior) / (trials[bucket] + weight)
    return expected


class Chart(Struct, array_like=True, gc=False):
    """Evidence only grows at an event, so the trials between two events are just counted in `pending`."""

    pending: list[float] = field(default_factory=per_bucket)
    trials: list[float] = field(default_factory=per_bucket)
    events: list[float] = field(default_factory=per_bucket)
    sums: list[float] = field(default_factory=lambda: [0.0] * len(_ODDS))

    @property
    def evidence(self) -> float:
        """With no change, it takes about this many trials or more to get this high."""
        return sum(self.sums) / len(_ODDS)

    def count(self, trials: Iterable[int]) -> None:
        """More pending trials, by bucket."""
        self.pending = list(map(add, self.pending, trials))

    def hit(self, bucket: int) -> None:
        """The latest pending trial, in this bucket, was an event."""
        stretch = self._take_pending()
        count, total = sum(stretch), sum(self.trials)
        if total > WARM_UP:
            rate = expected_events(stretch, self.trials, self.events) / count
            sums = self.sums
            for at, odds in enumerate(_ODDS):
                # `count` steps of R = (R + 1) / (1 + rise), in closed form.
                rise = (odds - 1) * rate
                decay = (1 + rise) ** -count
                sums[at] = min((sums[at] * decay + (1 - decay) / rise) * odds, 1e100)
        self.events[bucket] += 1
        if total > 1.05 * MEMORY:
            self.trials = [trials * MEMORY / total for trials in self.trials]
            self.events = [events * MEMORY / total for events in self.events]

    def learn(self, bucket: int, trials: float, events: float) -> None:
        """Add to the baseline without judging, or with negative counts take from it."""
        self._take_pending()
        self.trials[bucket] = max(self.trials[bucket] + trials, 0.0)
        self.events[bucket] = min(max(self.events[bucket] + events, 0.0), self.trials[bucket])

    def restart(self, evidence: float = 0.0) -> None:
        self._take_pending()
        self.sums = [evidence] * len(_ODDS)

    def _take_pending(self) -> list[float]:
        stretch, self.pending = self.pending, [0.0] * BUCKETS
        self.trials = list(map(add, self.trials, stretch))
        return stretch
