"""A circuit breaker. It reads no clock and takes no lock: its owner does both."""

from dataclasses import dataclass


@dataclass(slots=True)
class Breaker:
    threshold: int
    seconds: float
    failures: int = 0
    retry_at: float | None = None
    """None while closed."""
    probe: object = None
    """Whoever holds the one probe."""

    def state(self, now: float) -> str:
        if self.retry_at is None:
            return "closed"
        return "half_open" if self.probe is not None or now >= self.retry_at else "open"

    def admits(self, now: float) -> bool:
        return self.retry_at is None or now >= self.retry_at

    def enter(self, holder: object, now: float) -> None:
        """An admitted call starts. A probe that never reports back is replaced after the same wait."""
        if self.retry_at is not None:
            self.probe, self.retry_at = holder, now + self.seconds

    def leave(self, holder: object, healthy: bool | None, now: float) -> None:
        """The call is over. `healthy` is None where it says nothing about the tool."""
        if self.retry_at is None:
            if healthy is not None:
                self.failures = 0 if healthy else self.failures + 1
            if self.failures >= self.threshold:
                self.retry_at = now + self.seconds
        elif holder is self.probe:  # Calls from before it opened prove nothing.
            self.probe, self.failures = None, 0
            self.retry_at = None if healthy else now if healthy is None else now + self.seconds
