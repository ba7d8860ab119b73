"""Data folders written by each release must open in every later one.

At a release, `python -m tests.store.test_old_folders` adds this version's folder to tests/store/folders/.
"""

import json
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.servers import up
from toolvitals_store import Store

FOLDERS = Path(__file__).parent / "folders"
KEPT = ("runs", "calls", "findings", "states")
# The folders outlive the default retention.
CONFIG = "[store]\nretention_days = 3650\n"


def calls(first, last):
    tools = [{"name": "查询", "parameters": {"type": "object", "properties": {"编号": {"type": "integer"}}}}]
    return [
        {
            "agent": "客服",
            "run": f"run-{n // 4}",
            "turn": str(n % 4),
            "time": 1_767_225_600 + n,
            "tool": "查询",
            "tools": tools,
            "arguments": {"编号": n if n % 7 else str(n)},
            "result": "查询失败" if n % 5 == 0 else f"订单 {n}",
        }
        for n in range(first, last)
    ]


def write_folder():
    """It ends with a crash, so that it holds a checkpoint and an inbox to replay."""
    with tempfile.TemporaryDirectory() as folder:
        with up(Path(folder, "data"), config=CONFIG) as server:
            server.send(calls(0, 200))
        with up(Path(folder, "data"), config=CONFIG) as server:
            server.send(calls(200, 240))
            report = server.report()
            server.kill()
        Path(folder, "report.json").write_text(json.dumps({key: report[key] for key in KEPT}))
        FOLDERS.mkdir(exist_ok=True)
        with tarfile.open(FOLDERS / f"{version('toolvitals')}.tar.xz", "w:xz") as archive:
            archive.add(folder, ".")


@pytest.mark.parametrize("archive", sorted(FOLDERS.glob("*.tar.xz")), ids=lambda path: path.name)
def test_opens_with_its_rows_and_its_state(archive, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    with up(tmp_path / "data", config=CONFIG) as server:
        report = server.report()
        assert {key: report[key] for key in KEPT} == json.loads((tmp_path / "report.json").read_text())
        server.send(calls(190, 250))
        assert server.report()["calls"] == 250
    with Store.open(tmp_path / "data") as store:
        assert [call.seq for call in store.calls()] == list(range(250))


if __name__ == "__main__":
    write_folder()
