"""Trials that a scope's charts have yet to be given, counted for all of them in one addition."""

from functools import cache
from typing import Final

from toolvitals_jobs.monitors.chart import BUCKETS
from toolvitals_jobs.monitors.metrics import positions

_CHART_BITS: Final = 8 * BUCKETS
_CHART: Final = (1 << _CHART_BITS) - 1


class Tally:
    """One integer, with a byte for each rate, chart and bucket. So take every chart's within 255 trials.

    >>> tally = Tally()
    >>> tally.add(first=0b11, third=0b10, bucket=2)
    >>> list(tally.take(1, third=True)), list(tally.take(0, third=True))
    ([0, 0, 1, 0, 0, 0], [0, 0, 0, 0, 0, 0])
    """

    __slots__ = ("_packed",)

    def __init__(self, saved: bytes = b"") -> None:
        self._packed = int.from_bytes(saved, "little")

    def __bytes__(self) -> bytes:
        return self._packed.to_bytes((self._packed.bit_length() + 7) // 8, "little")

    def add(self, first: int, third: int, bucket: int) -> None:
        """One trial in the charts of first failures of these rates, and in those of third failures."""
        self._packed += _one_each(first, third) << 8 * bucket

    def take(self, at: int, third: bool) -> bytes:
        """One chart's trials by bucket."""
        shift = _shift(at, third)
        counts = self._packed >> shift & _CHART
        self._packed ^= counts << shift
        return counts.to_bytes(BUCKETS, "little")


def _shift(at: int, third: bool) -> int:
    return (2 * at + third) * _CHART_BITS


@cache
def _one_each(first: int, third: int) -> int:
    charts = [(at, False) for at in positions(first)] + [(at, True) for at in positions(third)]
    return sum(1 << _shift(*chart) for chart in charts)
