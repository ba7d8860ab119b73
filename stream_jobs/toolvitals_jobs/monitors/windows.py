"""Sliding windows and slow baselines, for the rates and for latency and tokens."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct, field
from river import stats

from toolvitals_jobs.monitors.chart import MEMORY

WINDOW: Final = 1000
LATENCY_WINDOW: Final = 100
_BLOCK: Final = 100
_MARGIN: Final = 1.05


def p95(values: Sequence[float]) -> float:
    quantile = stats.RollingQuantile(0.95, len(values))
    for value in values:
        quantile.update(value)
    return quantile.get() or 0.0


class RateWindow(Struct, array_like=True, gc=False):
    """Slides by blocks, since an update for every call, tool and metric would cost more than the rest."""

    blocks: list[tuple[int, int]] = field(default_factory=list)
    size: int = 0
    observed: int = 0
    usual_count: float = 0.0
    usual_failures: float = 0.0

    @property
    def current(self) -> float:
        mean = stats.Mean()
        for count, failures in self.blocks:
            mean.update(failures / count, count)
        return mean.get()

    @property
    def baseline(self) -> float | None:
        return self.usual_failures / self.usual_count if self.usual_count else None

    def add(self, count: int, failures: int, *, held: bool) -> None:
        self.blocks.append((count, failures))
        self.size += count
        self.observed += count
        while self.size - self.blocks[0][0] >= WINDOW:
            self.size -= self.blocks.pop(0)[0]
        if not held:
            self.learn(count, failures)

    def learn(self, count: float, failures: float) -> None:
        """Negative counts take from the baseline."""
        keep = MEMORY / self.usual_count if self.usual_count > MEMORY else 1.0
        count, failures = self.usual_count * keep + count, self.usual_failures * keep + failures
        if not 0 <= failures <= count:
            count = max(count, 0.0)
            failures = min(max(failures, 0.0), count)
        self.usual_count, self.usual_failures = count, failures


class Level(Struct, array_like=True, gc=False):
    """The latest values of an amount. Its usual p95 and mean settle over a few hundred values, then creep."""

    size: int = LATENCY_WINDOW
    recent: list[float] = field(default_factory=list)
    count: int = 0
    high: float | None = None
    mean: float = 0.0

    def add(self, value: float, held: int) -> bool | None:
        """Returns whether the value is above the usual p95, once that is known."""
        high = self.high
        self.recent.append(value)
        self.count = count = self.count + 1
        if count % _BLOCK == _BLOCK // 2:
            del self.recent[: -self.size]
            if not held:
                self._adapt(sorted(self.recent[-_BLOCK:]))
        return None if high is None else value > high * _MARGIN

    def _adapt(self, block: list[float]) -> None:
        blocks = self.count // _BLOCK + 1
        weight = 1.0 if self.high is None else 1 / blocks if blocks <= 3 else 0.01
        self.high = (self.high or 0.0) * (1 - weight) + block[int(0.95 * len(block))] * weight
        self.mean += (sum(block) / len(block) - self.mean) * weight
