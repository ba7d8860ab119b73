"""Installs toolvitals as a user would, outside the checkout, and uses it.

    python -m scripts.check_package [--git] [PYTHON...]

It installs a wheel built here or, with --git, the last commit from a git URL.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tests.corpus import ROOT
from tests.servers import environment, wait_for

UV = Path(sys.executable).with_name("uv")
LOCK = ROOT / "requirements.lock"
AGENT = """
import toolvitals

toolvitals.init(agent="support", file="events.jsonl")
guard = toolvitals.Guard({"get_stock": {"type": "object", "properties": {"bin": {"type": "integer"}}}})
assert guard.check("get_stock", '{"bin": "4"}').calls[0].arguments == {"bin": 4}
assert guard.check("barcode", "{}").action == "reject"
"""


def run(*command: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, env=environment(), text=True, check=True, stdout=subprocess.PIPE, **options
    )


def use(python: str, source: str, folder: Path) -> None:
    binaries = folder / "env" / "bin"
    install = (UV, "pip", "install", "-q", "--python", binaries / "python", "-c", LOCK)
    run(UV, "venv", "-q", "--python", python, folder / "env")
    run(*install, f"toolvitals @ {source}")
    run(binaries / "python", "-c", AGENT, cwd=folder)
    analyze = [binaries / "toolvitals", "analyze", "events.jsonl", "--json"]
    refused = subprocess.run(analyze, cwd=folder, capture_output=True, text=True)
    assert refused.returncode == 2 and "[server]" in refused.stderr, refused.stderr

    run(*install, f"toolvitals[server] @ {source}")
    report = json.loads(run(*analyze, cwd=folder).stdout)
    assert report["findings"] == {"schema_violation": 1, "unknown_tool": 1}, report["findings"]
    output = folder / "demo.log"
    with output.open("w") as log:
        demo = subprocess.Popen(
            [binaries / "toolvitals", "demo", "--port", "0"], cwd=folder, stdout=log, stderr=log
        )
    try:
        wait_for(lambda: "hours of history" in output.read_text(), explain=output.read_text)
    finally:
        demo.terminate()
        demo.wait()


@click.command(help=__doc__)
@click.option("--git", is_flag=True)
@click.argument("pythons", nargs=-1)
def main(git: bool, pythons: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        arm = ("--python-platform", "aarch64-apple-darwin", "--only-binary", ":all:", "--target", scratch)
        # uv assumes an older macOS than onnxruntime's wheels need.
        variables = environment({"MACOSX_DEPLOYMENT_TARGET": "14.0"})
        subprocess.run([UV, "pip", "install", "-q", "--dry-run", *arm, "-r", LOCK], env=variables, check=True)
        print("The locked dependencies have wheels for macOS 14 on Arm.")
        if git:
            source = f"git+{ROOT.as_uri()}"
        else:
            run(UV, "build", "-q", "--wheel", "--out-dir", scratch, ROOT)
            source = next(Path(scratch).glob("*.whl")).as_uri()
        for python in pythons or [sys.executable]:
            with tempfile.TemporaryDirectory() as folder:
                use(python, source, Path(folder))
            print(f"On {python}, the base package collects and guards, and [server] runs analyze and demo.")


if __name__ == "__main__":
    main()
