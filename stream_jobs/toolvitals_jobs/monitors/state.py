"""Everything that the agent stage remembers, saved as versioned data."""

from typing import Any, Final

import msgspec
import zstandard
from msgspec import Struct, field
from pydantic import BaseModel

from toolvitals_jobs.monitors.changes import Changes
from toolvitals_jobs.monitors.chart import Chart
from toolvitals_jobs.monitors.detector import RunAwareDetector
from toolvitals_jobs.monitors.drift import DriftState
from toolvitals_jobs.monitors.lane import Lane
from toolvitals_jobs.monitors.ledger import Ledger
from toolvitals_jobs.monitors.notices import Outages, Storms
from toolvitals_jobs.monitors.observation import Observation
from toolvitals_jobs.monitors.silence import Rhythm
from toolvitals_jobs.monitors.tally import Tally
from toolvitals_jobs.monitors.thresholds import Gauge
from toolvitals_jobs.monitors.trend import Trend
from toolvitals_store.rows import TurnRow

STATE_VERSION: Final = 1
"""A field with a default may be added at the end of any struct without raising this."""


class State(Struct, gc=False):
    ledger: Ledger
    calls: int = 0
    revision: int = 0
    """Of the status document: the number of facts so far."""
    lanes: dict[str, Lane] = field(default_factory=dict)
    turn: TurnRow | None = None
    """The latest turn, while its first call may still follow."""
    turn_since: float = 0.0
    waiting: dict[int, tuple[float, bool, Observation]] = field(default_factory=dict)
    """Calls whose result is awaited: since when, and whether they are programmatic."""
    changes: Changes = field(default_factory=Changes)
    drift: DriftState = field(default_factory=DriftState)
    storms: Storms = field(default_factory=Storms)
    outages: Outages = field(default_factory=Outages)
    rhythm: Rhythm = field(default_factory=Rhythm)
    gauges: dict[str, Gauge] = field(default_factory=dict)
    """By the threshold, as JSON."""
    patterns: list[str] = field(default_factory=list)

    def dump(self) -> bytes:
        body = zstandard.compress(msgspec.msgpack.encode(self, enc_hook=_encode), 1)
        return msgspec.msgpack.encode((STATE_VERSION, body))

    @classmethod
    def load(cls, saved: bytes) -> "State":
        version, body = msgspec.msgpack.decode(saved, type=tuple[int, bytes])
        if version > STATE_VERSION:
            raise ValueError(f"the monitors' state has version {version}, from a newer toolvitals: upgrade")
        return msgspec.msgpack.decode(zstandard.decompress(body), type=cls, dec_hook=_decode)


def _encode(value: RunAwareDetector | Tally | Trend | BaseModel) -> object:
    if isinstance(value, Tally):
        return bytes(value)
    if isinstance(value, RunAwareDetector):
        return value.first, value.third
    return value.blocks if isinstance(value, Trend) else value.model_dump()


def _decode(kind: type[Any], data: Any) -> object:
    if kind is RunAwareDetector:
        detector = RunAwareDetector()
        detector.first, detector.third = msgspec.convert(data, tuple[Chart, Chart])
        return detector
    return kind(data) if kind in (Tally, Trend) else kind.model_validate(data)
