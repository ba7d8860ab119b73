import errno
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.servers import free_port
from tests.store.rows import call
from toolvitals_store import Fenced, Store, StoreError, StoreUnavailable
from toolvitals_store.rows import Rows

APPENDER = """
import sys
from toolvitals_store import Store
store = Store.open(sys.argv[1])
store.migrate()
while True:
    [entry] = store.inbox.append([b"\\xff%d" % store.inbox.end * 1000], 1.5)
    print(entry.offset, flush=True)
"""


def opened(folder):
    store = Store.open(folder)
    try:
        store.migrate()
    except StoreError:
        store.close()
        raise
    return store


def test_the_inbox_survives_kill_9_and_the_lock_does_not(tmp_path):
    with subprocess.Popen([sys.executable, "-c", APPENDER, tmp_path], stdout=subprocess.PIPE) as appender:
        try:
            acknowledged = [int(appender.stdout.readline()) for _ in range(30)]
            with pytest.raises(StoreError, match="in use by another toolvitals"):
                Store.open(tmp_path)
        finally:
            appender.kill()
        acknowledged += map(int, appender.stdout)
    with opened(tmp_path) as store:
        entries = store.inbox.read(0)
        assert [entry.offset for entry in entries[: len(acknowledged)]] == acknowledged
        assert all(entry.payload == b"\xff%d" % entry.offset * 1000 for entry in entries)
        assert store.inbox.end == len(entries)


def test_trimming_keeps_what_is_needed_and_offsets_never_repeat(tmp_path):
    with opened(tmp_path / "数据 'folder'") as store:
        inbox = store.inbox
        inbox.append([b"a" * 10, b"b" * 10, b"c" * 10], 1.0)
        assert [entry.offset for entry in inbox.read(1, max_bytes=5)] == [1]
        inbox.trim(2)
        inbox.append([b"d"], 2.0)
        assert [entry.offset for entry in inbox.read(2)] == [2, 3]
        inbox.trim(3)
        assert inbox.read(0) == [(3, 2.0, b"d")]
        inbox.trim(4)
        assert inbox.read(0) == []
    with opened(tmp_path / "another") as store:
        assert store.inbox.end == 0
    with opened(tmp_path / "数据 'folder'") as store:
        assert store.inbox.end == 4


def test_a_worker_that_lost_its_log_overwrites_nothing(store, monkeypatch):
    assert store.load_checkpoint("p0") is None
    first = store.claim("p0")
    store.save_checkpoint("p0", first, 5, b"\0\xfffirst")
    store.save_checkpoint("p1", store.claim("p1"), 1, b"other")
    second = store.claim("p0")
    assert store.load_checkpoint("p0") == (5, b"\0\xfffirst")
    with pytest.raises(Fenced):
        store.save_checkpoint("p0", first, 99, b"stale")
    store.save_checkpoint("p0", second, 6, b"older state")
    store.save_checkpoint("p0", second, 6, b"second")
    # The stale worker passed its check just before the other claimed the log.
    monkeypatch.setattr(store.database, "mark", lambda name: first)
    store.save_checkpoint("p0", first, 99, b"stale")
    assert [store.load_checkpoint(log) for log in ("p0", "p1")] == [(6, b"second"), (1, b"other")]
    assert store.query("store/old_checkpoints", log="p0") == []


def test_workers_can_migrate_at_once_and_a_newer_store_is_refused(tmp_path):
    with Store.open(tmp_path) as store, ThreadPoolExecutor(3) as pool:
        list(pool.map(store.migrate, [30] * 3))
        store.write(Rows(calls=[call()]))
        store.database.set_mark("schema", 9999)
    with pytest.raises(StoreError, match=r"newer toolvitals .* upgrade"):
        opened(tmp_path)


def test_a_full_disk_is_one_message_and_the_write_can_be_repeated(store, monkeypatch):
    store.database.execute(
        "ALTER TABLE calls MODIFY SETTING min_free_disk_bytes_to_perform_insert = 1000000000000000"
    )
    with pytest.raises(StoreUnavailable, match=r"^the disk of the store at .* is full: [^\n]*$"):
        store.write(Rows(calls=[call()]))
    store.database.execute("ALTER TABLE calls RESET SETTING min_free_disk_bytes_to_perform_insert")

    def no_space(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable, match="disk is full"):
        patch.setattr(tempfile, "NamedTemporaryFile", no_space)
        store.write(Rows(calls=[call()]))
    store.write(Rows(calls=[call()]))
    assert len(list(store.calls())) == 1


def test_bad_locations_name_the_cause_and_no_password(tmp_path, caplog):
    (tmp_path / "file").touch()
    for where, cause in [
        (tmp_path / "file", "cannot use"),
        (tmp_path / "what?", r"with \? in its path"),
        ("clickhouse://user:hunter2@127.0.0.1", "must look like"),
        ("http://user:hunter2/x@127.0.0.1", "percent-encode"),
        (f"http://user:hunter2@127.0.0.1:{free_port()}", "is not available"),
    ]:
        with pytest.raises(StoreError, match=cause) as raised:
            opened(where)
        assert "hunter2" not in str(raised.value) + caplog.text
