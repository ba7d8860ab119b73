"""Circuit breakers, one for each tool."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Final

MAX_BREAKERS: Final = 10_000


@dataclass(slots=True, eq=False)
class Breaker:
    failures: int = 0
    retry_at: float | None = None
    """None while closed."""
    probe: object = None
    """Whoever holds the one probe."""


@dataclass(slots=True)
class Breakers:
    """Safe across threads and tasks."""

    threshold: int
    seconds: float
    clock: Callable[[], float]
    tripped: set[Breaker] = field(default_factory=set)
    """Those that failures have opened, until they close."""
    _own: dict[str, Breaker] = field(default_factory=dict)
    _fleet: dict[str, tuple[float, Breaker]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def state(self, tool: str) -> str:
        with self._lock:
            breaker = self._own.get(tool)
            if breaker is None or breaker.retry_at is None:
                return "closed"
            return "half_open" if breaker.probe is not None or self.clock() >= breaker.retry_at else "open"

    def of(self, tool: str) -> list[Breaker]:
        with self._lock:
            return [self._own.get(tool) or self._add(tool)]

    def enter(self, tool: str, holder: object, ordered_at: float | None = None) -> list[Breaker]:
        """The breakers that a call passes, or none if it may not. `ordered_at` names the fleet's breaker."""
        with self._lock:
            own = self._own.get(tool) or self._add(tool)
            if own.retry_at is None and ordered_at is None:
                return [own]
            now, breakers = self.clock(), [own]
            if ordered_at is not None:
                # It starts open and is probed like any other, or nobody would see the tool recover.
                if tool not in self._fleet or self._fleet[tool][0] != ordered_at:
                    self.tripped.discard(self._fleet.get(tool, (0, None))[1])
                    self._fleet[tool] = (ordered_at, Breaker(retry_at=now + self.seconds))
                breakers.append(self._fleet[tool][1])
            if any(breaker.retry_at is not None and now < breaker.retry_at for breaker in breakers):
                return []
            for breaker in breakers:
                if breaker.retry_at is not None:
                    # A probe that never reports back is replaced after the same wait.
                    breaker.probe, breaker.retry_at = holder, now + self.seconds
            return breakers

    def leave(self, breakers: Sequence[Breaker], holder: object, healthy: bool | None) -> None:
        """The call is over. `healthy` is None where it says nothing about the tool."""
        with self._lock:
            for breaker in breakers:
                if breaker.retry_at is None and healthy is not None:
                    breaker.failures = 0 if healthy else breaker.failures + 1
                    if breaker.failures >= self.threshold:
                        breaker.retry_at = self.clock() + self.seconds
                        self.tripped.add(breaker)
                elif breaker.probe is holder:  # Calls from before it opened prove nothing.
                    wait = 0 if healthy is None else self.seconds
                    breaker.probe, breaker.failures = None, 0
                    breaker.retry_at = None if healthy else self.clock() + wait
                    if healthy:
                        self.tripped.discard(breaker)

    def _add(self, tool: str) -> Breaker:
        if len(self._own) >= MAX_BREAKERS:
            oldest = next(iter(self._own))
            self.tripped.discard(self._own.pop(oldest))
            self._fleet.pop(oldest, None)
        self._own[tool] = Breaker()
        return self._own[tool]
