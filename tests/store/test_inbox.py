import subprocess
import sys

import pytest

from toolvitals_store import StoreError
from toolvitals_store.inbox import Inbox

APPENDER = """
import pathlib, sys
from toolvitals_store.inbox import Inbox
inbox = Inbox(pathlib.Path(sys.argv[1]), 0)
while True:
    print(*inbox.append([b"\\xff%d" % inbox.end * 1000], 1.5), flush=True)
"""


def offsets(inbox, start=0, **options):
    return [entry.offset for entry in inbox.read(start, inbox.end, **options)]


def test_it_survives_kill_9(tmp_path):
    with subprocess.Popen([sys.executable, "-c", APPENDER, tmp_path], stdout=subprocess.PIPE) as appender:
        try:
            acknowledged = [int(appender.stdout.readline()) for _ in range(30)]
        finally:
            appender.kill()
        acknowledged += map(int, appender.stdout)
    inbox = Inbox(tmp_path, 0)
    entries = inbox.read(0, inbox.end)
    assert [entry.offset for entry in entries[: len(acknowledged)]] == acknowledged
    assert all(entry.payload == b"\xff%d" % entry.offset * 1000 for entry in entries)
    assert inbox.end == len(entries)


def test_trimming_keeps_what_is_needed(tmp_path):
    inbox = Inbox(tmp_path, 0)
    inbox.append([b"a" * 10, b"b" * 10, b"c" * 10], 1.0)
    inbox.trim(2)
    inbox.append([b"d"], 2.0)
    assert offsets(inbox, 1, max_bytes=5) == [1, 2]
    assert offsets(inbox, 2) == [2, 3]
    inbox.trim(3)
    assert inbox.read(0, 4) == [(3, 2.0, b"d")]
    assert inbox.read(0, 3) == []
    inbox.trim(4)
    assert list(tmp_path.iterdir()) == []


def test_offsets_go_on_from_the_checkpoint_or_the_last_file(tmp_path):
    assert Inbox(tmp_path, 9).append([b"a", b"b"], 1.0) == range(9, 11)
    assert (Inbox(tmp_path, 9).end, Inbox(tmp_path, 50).end) == (11, 50)


def test_a_half_written_file_is_dropped_and_a_damaged_one_is_named(tmp_path):
    Inbox(tmp_path, 0).append([b"a" * 100], 1.0)
    (file,) = tmp_path.iterdir()
    (tmp_path / "draft").write_bytes(file.read_bytes()[:9])
    assert offsets(Inbox(tmp_path, 0)) == [0]
    assert list(tmp_path.iterdir()) == [file]
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    with pytest.raises(StoreError, match=f"{file.name} is damaged"):
        offsets(Inbox(tmp_path, 0))
