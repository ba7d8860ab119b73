"""The part of an agent's history that a page is about, and the rollup that answers for it."""

import math
from dataclasses import dataclass
from typing import Any, Final, TypeVar

import msgspec

from toolvitals_store import Filters, Store

Counts = dict[str, Any]
"""A rollup's summed columns, from which `metrics.RATES` are computed."""

HOUR: Final = 3600
DAY: Final = 24 * HOUR
_LONGEST_BY_MINUTE: Final = 26 * HOUR
_ENOUGH_CALLS: Final = 2000
_Row = TypeVar("_Row")


@dataclass(frozen=True)
class Window:
    store: Store
    filters: Filters
    """Narrowed to the whole minutes or hours that hold data."""
    grain: int
    """Seconds in a row of the rollup."""
    activity: list[tuple[int, int]]
    """Start and number of calls, for each minute or hour that has any."""

    @property
    def since(self) -> float:
        return self.filters.since or 0

    @property
    def until(self) -> float:
        return self.filters.until or 0

    @property
    def empty(self) -> bool:
        return self.until <= self.since

    @property
    def calls(self) -> int:
        return sum(calls for _, calls in self.activity)

    def query(self, name: str, **parameters: Any) -> list[Counts]:
        unit = "hours" if self.grain == HOUR else "minutes"
        defaults = {"rollup": f"call_{unit}", "turn_rollup": f"turn_{unit}", "tool": ""}
        return self.store.query(f"dashboard/{name}", self.filters, **defaults | parameters)

    def rows(self, kind: type[_Row], name: str, **parameters: Any) -> list[_Row]:
        return [msgspec.convert(row, kind, strict=False) for row in self.query(name, **parameters)]

    def where(self, **changes: Any) -> "Window":
        return open_window(self.store, self.filters.model_copy(update=changes))

    def latest(self, calls: int) -> "Window":
        """The end of the window, with about this many calls. It bounds what reads single calls."""
        for start, made in reversed(self.activity[1:]):
            calls -= made
            if calls <= 0:
                return self.where(since=start)
        return self


def open_window(store: Store, filters: Filters) -> Window:
    if filters.since is not None:
        filters = filters.model_copy(update={"since": filters.since // 60 * 60})
    [extent] = store.query("dashboard/extent", filters)
    if not extent["found"]:
        return Window(store, filters.model_copy(update={"since": 0, "until": 0}), 60, [])
    since, until = extent["first_ms"] // 1000, extent["last_ms"] // 1000 + 60
    grain = 60 if until - since <= _LONGEST_BY_MINUTE else HOUR
    filters = filters.model_copy(
        update={"since": since // grain * grain, "until": math.ceil(until / grain) * grain}
    )
    return Window(
        store, filters, grain, _activity(store, filters, "call_hours" if grain == HOUR else "call_minutes")
    )


def default_since(store: Store, filters: Filters, now: float) -> float | None:
    """The last day, week or month, whichever first has enough calls to show; otherwise everything."""
    hours = _activity(store, filters, "call_hours")
    for span in (DAY, 7 * DAY, 30 * DAY):
        recent = [(start, calls) for start, calls in hours if start >= now - span]
        # Files without times arrive in one burst, and belong with whatever older history came before them.
        if len(recent) > 2 and sum(calls for _, calls in recent) >= _ENOUGH_CALLS:
            return now - span
    return None


def _activity(store: Store, filters: Filters, rollup: str) -> list[tuple[int, int]]:
    return [
        (row["time_ms"] // 1000, row["made"])
        for row in store.query("dashboard/activity", filters, rollup=rollup)
    ]
