"""Which slice of the traffic explains a change. Everything here works on gated trials."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from operator import attrgetter, itemgetter
from typing import Any, Final, NamedTuple

from msgspec import Struct

from toolvitals_jobs.monitors.contrast import Contrast, likelihood, split
from toolvitals_jobs.monitors.observation import DEPLOYMENT, Observation
from toolvitals_jobs.monitors.probe import Point
from toolvitals_store.incidents import Cause, Change

CONTEXT: Final[dict[str, tuple[int, ...]]] = {
    "turn_depth": (5, 9, 17, 33),
    "tools_offered": (5, 10, 20, 30, 50, 100),
    "context_tokens": (4000, 8000, 16_000, 32_000, 64_000, 128_000),
}
"""These slices are `at least this much`."""


class _Reader(NamedTuple):
    """In two steps, so that Python code runs once for each distinct value, not for each call."""

    fields: Callable[[Observation], Any]
    value: Callable[[Any], object] = lambda field: field


_READERS: Final = {
    "tool": _Reader(attrgetter("tool", "invented"), lambda pair: None if pair[1] else pair[0]),
    "turn_depth": _Reader(attrgetter("depth"), lambda depth: depth + 1),
    "tools_offered": _Reader(attrgetter("tools_offered")),
    "context_tokens": _Reader(attrgetter("context_tokens")),
    **{name: _Reader(attrgetter("deployment"), itemgetter(at)) for at, name in enumerate(DEPLOYMENT)},
}

_BENEFIT_OF_DOUBT: Final = 6.5
"""A deployment is a far likelier onset than any other call, so it may fit this much worse."""
_BURST: Final = 10
_MAX_TRIED: Final = 8
EXPLAINS: Final = 0.7
"""A cause accounts for this share of the extra failures..."""
_MOST: Final = 0.55
"""...or for this share, while the rest may be chance."""
CLEAR: Final = 4.0
"""A log-likelihood ratio that chance seldom gives in a single comparison."""


class Slice(Struct, frozen=True, array_like=True):
    dimension: str
    value: str | int
    first_seen: float | None = None
    """Set for a new value. Having no past, it is compared with what came before it."""

    def __contains__(self, seen: Observation) -> bool:
        read, value = _READERS[self.dimension]
        return self.takes(value(read(seen)))

    def of(self, points: Sequence[Point]) -> list[Point]:
        """The points that are in the slice."""
        read, value = _READERS[self.dimension]
        fields = list(map(read, map(itemgetter(0), points)))
        taken = {field for field in set(fields) if self.takes(value(field))}
        return list(compress(points, map(taken.__contains__, fields)))

    def cause(self) -> Cause:
        value = f"{self.value}+" if isinstance(self.value, int) else self.value
        return Cause(dimension=self.dimension, value=value, first_seen=self.first_seen)

    def takes(self, value: object) -> bool:
        if isinstance(self.value, int):
            return isinstance(value, int) and value >= self.value
        return value == self.value


def slices(points: Sequence[Point], onset: int, dimension: str) -> Iterator[tuple[Slice, Contrast]]:
    samples = [sample for side in split(points, onset) for sample in (side, filter(itemgetter(1), side))]
    read, value_of = _READERS[dimension]
    counts: dict[object, list[int]] = {}
    for at, sample in enumerate(samples):
        for field, count in Counter(map(read, map(itemgetter(0), sample))).items():
            counts.setdefault(value_of(field), [0] * len(samples))[at] += count
    if dimension not in CONTEXT:
        yield from ((Slice(dimension, str(value)), Contrast(*row)) for value, row in counts.items() if value)
        return
    for least in CONTEXT[dimension]:
        part = Slice(dimension, least)
        if rows := [row for value, row in counts.items() if part.takes(value)]:
            yield part, Contrast(*map(sum, zip(*rows, strict=True)))


def best_slice(points: Sequence[Point], onset: int, dimensions: Sequence[str], margin: float) -> Slice | None:
    """The slice that changed while the rest did not, if that fits clearly better than a change all over."""
    whole, best = Contrast.at(points, onset), None
    for dimension in dimensions:
        for candidate, part in slices(points, onset, dimension):
            if (gain := _gain(part, whole)) > margin:
                best, margin = candidate, gain
    return best


def spreads_beyond(part: Contrast, whole: Contrast) -> bool:
    return (whole - part).score > CLEAR and part.excess < EXPLAINS * whole.excess


def new_values(points: Sequence[Point], score: float, onset: int, changes: Sequence[Change]) -> list[Change]:
    """The deployments that explain the change about as well as its likeliest onset does."""
    scored = []
    hits = [seen for seen, hit in points if hit]
    for change in changes[-_MAX_TRIED:]:
        at, value = DEPLOYMENT.index(change.dimension), change.value
        place = bisect_left(points, change.at_call, key=lambda point: point[0].at_call)
        if not 0 < place < len(points):
            continue
        before = [seen for seen in hits if seen.index < points[place][0].index]
        later = hits[len(before) :]
        if not (events := sum(seen.deployment[at] == value for seen in later)):
            continue
        trials = [seen.deployment[at] for seen, _ in points[place:]].count(value)
        own = Contrast(place, len(before), trials, events)
        whole = Contrast(place, len(before), len(points) - place, len(later))
        rest = Contrast(place, len(before), whole.trials - trials, whole.events - events)
        # A few failures just before a deployment pull the likeliest onset towards them.
        lead_in = sum(seen.index >= onset for seen in before)
        fits = own.score > score - _BENEFIT_OF_DOUBT or 0 < lead_in <= min(_BURST, 2 * events)
        if fits and own.score > CLEAR and (rest.score <= CLEAR or own.excess >= EXPLAINS * whole.excess):
            scored.append((own.score, change))
    best = max((score for score, _ in scored), default=0.0)
    return [change for score, change in scored if score > best - 1]


def subtype(points: Sequence[Point], onset: int, field: str) -> str:
    """The parameter or kind of error that accounts for the extra failures, if one does."""
    whole = Contrast.at(points, onset)
    weight = whole.trials / max(whole.trials_before, 1)
    excess: dict[str, float] = {}
    for seen, hit in points:
        if hit:
            value = getattr(seen, field)
            excess[value] = excess.get(value, 0.0) + (1 if seen.index >= onset else -weight)
    best = max(excess, key=excess.__getitem__, default="")
    return best if best and excess[best] >= EXPLAINS * whole.excess else ""


def _gain(part: Contrast, whole: Contrast) -> float:
    rest = whole - part
    if not rest.trials or not part.trials:
        return 0.0
    # A slice with a short past borrows the whole stream's.
    usual = [(c.events_before + 20 * whole.before + 0.1) / (c.trials_before + 20) for c in (part, rest)]
    own, others = part.events - part.trials * usual[0], rest.events - rest.trials * usual[1]
    if own <= 0 or own < _MOST * (own + others) or spreads_beyond(part, whole):
        return 0.0
    rise = max(own + others, 0.0) / whole.trials
    alone = likelihood(part.events, part.trials) + likelihood(rest.events, rest.trials, usual[1])
    together = likelihood(part.events, part.trials, usual[0] + rise)
    return alone - together - likelihood(rest.events, rest.trials, usual[1] + rise)
