"""What the guard did."""

from collections import Counter
from dataclasses import dataclass

from msgspec import Struct

from toolvitals_store.views.window import Counts, Window


class Breaker(Struct):
    tool: str
    by_fleet: bool
    calls: int
    """Those that it turned away."""
    last: float


@dataclass(frozen=True)
class Activity:
    tools: list[Counts]
    repairs: Counter[str]
    stops: Counter[tuple[str, str, str]]
    """Calls not let through as they were, by action, `live` or `shadow`, and reason."""

    @property
    def in_shadow(self) -> int:
        return sum(calls for (_, mode, _), calls in self.stops.items() if mode == "shadow")

    def total(self, column: str) -> int:
        return sum(tool[column] for tool in self.tools)


def activity(window: Window) -> Activity:
    found = Activity(window.query("guard"), Counter(), Counter())
    for tool in found.tools:
        found.repairs.update(tool["repairs"])
        for decision, calls in tool["decisions"].items():
            action, mode, reason = decision.split(" ", 2)
            if action != "execute":
                found.stops[action, mode, reason] += calls
    return found


def breakers(window: Window) -> list[Breaker]:
    return window.rows(Breaker, "breakers")
