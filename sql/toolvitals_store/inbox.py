"""The embedded runner's durable log. It has one writer: the process that serves ingest."""

import threading
from collections.abc import Sequence
from typing import Final, NamedTuple

import zstandard

from toolvitals_store.database import Database

# Compressing first, lightly, costs less than the engine's copies of the whole payload.
_LEVEL: Final = -1


class Entry(NamedTuple):
    offset: int
    arrived: float
    payload: bytes


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        stored = (row["next"] for row in database.query("store/inbox_end"))
        self._end = self._generation = max(database.mark("inbox_trimmed"), next(stored, 0))

    @property
    def end(self) -> int:
        """The offset that the next entry will get."""
        return self._end

    def append(self, payloads: Sequence[bytes], arrived: float) -> list[Entry]:
        """On the disk when this returns. One call costs milliseconds, so pass everything that waits."""
        with self._lock:
            entries = [Entry(self._end + at, arrived, payload) for at, payload in enumerate(payloads)]
            # A failed insert may still have landed, so its offsets are never used again.
            self._end += len(entries)
            if entries:
                rows = (
                    (
                        self._generation,
                        e.offset,
                        float(arrived),
                        len(e.payload),
                        zstandard.compress(e.payload, _LEVEL),
                    )
                    for e in entries
                )
                self._database.insert_binary("inbox", rows)
            return entries

    def read(self, offset: int, max_bytes: int = 16 << 20) -> list[Entry]:
        """The entries from `offset` on, up to the first that passes `max_bytes`. Offsets may have gaps."""
        rows = self._database.query(
            "store/inbox_read", {"start": offset, "max_bytes": max_bytes}, binary="payload"
        )
        return [Entry(row["offset"], row["arrived"], zstandard.decompress(row["payload"])) for row in rows]

    def trim(self, before: int) -> None:
        """Drop what a checkpoint covers. Entries that share a partition with later ones go the next time."""
        with self._lock:
            self._generation = self._end
            covered = self._database.query("store/inbox_covered", {"before": before})
            if covered:
                self._database.set_mark("inbox_trimmed", self._end)
            for row in covered:
                self._database.command("store/drop_partition", {"table": "inbox", **row})
