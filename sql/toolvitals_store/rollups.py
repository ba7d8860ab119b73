"""Minute and hour rollups. Whatever a write touched is computed anew, so a replay counts nothing twice."""

import threading
import time
from collections.abc import Iterable
from typing import Final

from toolvitals_store.database import Database
from toolvitals_store.filters import Filters

ROLLUPS: Final = ("call_minutes", "call_hours", "turn_minutes", "turn_hours")
_MINUTES_A_STATEMENT: Final = 4000
# A lazy refresh rests this many times as long as the last one took, within these bounds in seconds.
_REST_FACTOR, _LEAST_REST, _MOST_REST = 20, 1.0, 30.0


class Rollups:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._touched: dict[str, set[tuple[str, int]]] = {"call": set(), "turn": set()}
        self._touching = threading.Lock()
        self._refreshing = threading.Lock()
        self._rest_until = 0.0

    def touch(self, kind: str, minutes: Iterable[tuple[str, int]]) -> None:
        """Note the (agent, minute) pairs in which `call` or `turn` rows have changed."""
        with self._touching:
            self._touched[kind].update(minutes)

    def refresh(self, *, lazy: bool = False) -> None:
        if lazy and time.monotonic() < self._rest_until:
            return
        with self._refreshing:
            started = time.monotonic()
            if any([self._refresh(kind) for kind in self._touched]):  # noqa: C419
                rest = (time.monotonic() - started) * _REST_FACTOR
                self._rest_until = time.monotonic() + min(max(rest, _LEAST_REST), _MOST_REST)

    def rebuild(self, filters: Filters) -> None:
        """Recompute every minute that holds a row of this agent and period."""
        for kind in self._touched:
            rows = self._database.query("rollups/minutes", {**filters.parameters(), "table": f"{kind}s"})
            self.touch(kind, ((row["agent"], row["minute"]) for row in rows))
        self.refresh()

    def _refresh(self, kind: str) -> bool:
        with self._touching:
            touched, self._touched[kind] = self._touched[kind], set()
        agents, minutes = sorted({agent for agent, _ in touched}), sorted({minute for _, minute in touched})
        try:
            for start in range(0, len(minutes), _MINUTES_A_STATEMENT):
                some = minutes[start : start + _MINUTES_A_STATEMENT]
                parameters = {"agents": agents, "minutes": some, "hours": sorted({m // 60 for m in some})}
                self._database.command(f"rollups/{kind}_minutes", parameters)
                self._database.command(f"rollups/{kind}_hours", parameters)
        except BaseException:
            self.touch(kind, touched)
            raise
        return bool(touched)
