"""Batches kept on disk while the server is away: one file each, so processes can share the folder."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

from toolvitals.collect.state import new_id

MAX_SPOOL_BYTES: Final = 256 << 20
_SUFFIX: Final = ".batch.jsonl"


class Spool:
    def __init__(self, folder: Path, max_bytes: int = MAX_SPOOL_BYTES) -> None:
        self._folder = folder
        self._max_bytes = max_bytes

    def batches(self) -> list[Path]:
        """Oldest first."""
        return sorted(self._folder.glob(f"*{_SUFFIX}"))

    def put(self, events: Sequence[bytes], *, even_if_full: bool = False) -> bool:
        """False when the spool is full or cannot be written."""
        data = b"\n".join(events) + b"\n"
        # The size is in the name, so that one listing gives the total.
        path = self._folder / f"{time.time_ns():020}-{new_id()}-{len(data)}{_SUFFIX}"
        draft = path.with_suffix(".draft")
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not even_if_full and self._size() + len(data) > self._max_bytes:
                return False
            draft.write_bytes(data)
            draft.rename(path)
        except OSError:
            with suppress(OSError):
                draft.unlink()
            return False
        return True

    def _size(self) -> int:
        sizes = (name.partition(".")[0].rpartition("-")[2] for name in os.listdir(self._folder))
        return sum(int(size) for size in sizes if size.isdecimal())
