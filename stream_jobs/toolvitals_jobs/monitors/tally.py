"""Trials that a scope's windows and charts have yet to be given, counted for all of them in one addition."""

import struct
from functools import cache
from typing import Final

from toolvitals_jobs.monitors.chart import BUCKETS
from toolvitals_jobs.monitors.metrics import RATES, positions

CAPACITY: Final = 2**16 - 1
_BITS: Final = CAPACITY.bit_length()
_WINDOWS: Final = struct.Struct(f"<{len(RATES)}H")
_CHART: Final = struct.Struct(f"<{BUCKETS}H")


class Tally:
    """One integer, with a counter for each window and for each bucket of each chart.

    Take every count before it passes `CAPACITY`.

    >>> tally = Tally()
    >>> tally.packed += trial(known=0b11, first=0b11, third=0b10, bucket=2)
    >>> tally.take_chart(1, third=True), tally.take_chart(0, third=True)
    ((0, 0, 1, 0, 0, 0), (0, 0, 0, 0, 0, 0))
    >>> tally.take_windows()[:3]
    (1, 1, 0)
    """

    __slots__ = ("packed",)

    def __init__(self, saved: bytes = b"") -> None:
        self.packed = int.from_bytes(saved, "little")

    def __bytes__(self) -> bytes:
        return self.packed.to_bytes((self.packed.bit_length() + 7) // 8, "little")

    def take_windows(self) -> tuple[int, ...]:
        """Trials by rate."""
        return self._take(0, _WINDOWS)

    def take_chart(self, at: int, third: bool) -> tuple[int, ...]:
        """One chart's trials by bucket."""
        return self._take(_chart_shift(at, third), _CHART)

    def _take(self, shift: int, layout: struct.Struct) -> tuple[int, ...]:
        counts = self.packed >> shift & (1 << 8 * layout.size) - 1
        self.packed ^= counts << shift
        return layout.unpack(counts.to_bytes(layout.size, "little"))


@cache
def trial(known: int, first: int, third: int, bucket: int) -> int:
    """One trial in the windows of the `known` rates, and in their charts of first and third failures."""
    charts = [(at, False) for at in positions(first)] + [(at, True) for at in positions(third)]
    in_charts = sum(1 << _chart_shift(*chart) + _BITS * bucket for chart in charts)
    return in_charts + sum(1 << _BITS * at for at in positions(known))


def _chart_shift(at: int, third: bool) -> int:
    # The windows get room for 16 rates, so that a new rate moves nothing that is stored.
    return _BITS * (16 + (2 * at + third) * BUCKETS)
