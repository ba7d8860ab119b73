"""The shared corpus and field cases, read in place by tests and benchmarks."""

import gzip
import json
import os
import random
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
CORPUS = Path(os.environ.get("TOOLVITALS_CORPUS") or ROOT.parent / "shared" / "corpus")
CASES = CORPUS.parent / "cases.jsonl"

needs_corpus = pytest.mark.skipif(
    not CORPUS.is_dir(), reason="no corpus: set TOOLVITALS_CORPUS to its folder"
)


def files(*folders):
    """The data files in these folders; none where the corpus is absent."""
    return [path for folder in folders for path in sorted((CORPUS / folder).glob("*.jsonl.gz"))]


def records(path):
    """The records of a file, given as a path or as `folder/name`."""
    with gzip.open(path if isinstance(path, Path) else CORPUS / f"{path}.jsonl.gz", "rt") as lines:
        return [json.loads(line) for line in lines]


def counts(path):
    return json.loads((CORPUS / "counts.json").read_text())["files"][path.relative_to(CORPUS).as_posix()]


def case(name):
    """The input of one field case; skips the test where the cases are absent."""
    if not CASES.is_file():
        pytest.skip("no corpus: cases.jsonl belongs beside the folder that TOOLVITALS_CORPUS names")
    return next(c["input"] for c in map(json.loads, CASES.read_text().splitlines()) if c["case"] == name)


def resample(name, calls, rng):
    """Runs drawn at random from a trajectory file, each with a fresh id, until they hold this many calls."""
    runs, drawn = records(f"trajectories/{name}"), []
    while calls > 0:
        run = rng.choice(runs)
        drawn.append({**run, "id": f"run-{rng.getrandbits(64):016x}"})
        calls -= sum(len(message.get("tool_calls") or ()) for message in run["messages"])
    return drawn


def model_swap(seed=0):
    rng = random.Random(seed)
    return resample("agentdojo__gpt-4o-2024-05-13", 2000, rng) + resample("agentdojo__command-r", 1000, rng)
