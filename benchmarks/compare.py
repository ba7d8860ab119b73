"""False and true findings of `compare` on the corpus: python -m benchmarks.compare [TRIES]"""

import random
import sys

from benchmarks.figures import verdict
from tests import corpus
from toolvitals_jobs.cli.analyze import load_files
from toolvitals_store import Filters, Store
from toolvitals_store.compare.samples import Sample, load_sample
from toolvitals_store.compare.verdicts import compare_samples

TARGET = 0.05


def sample_of(path):
    with Store.temporary() as store:
        load_files(store, [str(path)])
        return load_sample(store, Filters(), None)


def false_findings(runs, tries, rng):
    orders = (rng.sample(runs, len(runs)) for _ in range(tries))
    verdicts = (compare_samples(Sample(order[::2]), Sample(order[1::2])).verdict for order in orders)
    return sum(verdict not in ("no_difference", "not_enough_data") for verdict in verdicts) / tries


def main(tries=200):
    if not corpus.CORPUS.is_dir():
        sys.exit("no corpus: set TOOLVITALS_CORPUS to its folder")
    samples = {path.name.removesuffix(".jsonl.gz"): sample_of(path) for path in corpus.files("trajectories")}
    shares = [false_findings(sample.runs, tries, random.Random(0)) for sample in samples.values()]
    print(f"Differences found between random halves of {len(shares)} files, {tries} tries each")
    figure = f"{sum(shares) / len(shares):.1%} on average, {max(shares):.1%} for the worst file"
    verdict("false findings", figure, f"{TARGET:.0%}", max(shares) <= TARGET)
    swap = compare_samples(samples["agentdojo__gpt-4o-2024-05-13"], samples["agentdojo__command-r"])
    [errors] = [found for found in swap.metrics if found.metric == "tool_error_rate"]
    print("gpt-4o-2024-05-13 against command-r")
    figure = f"{errors.a:.1%} to {errors.b:.1%}, p = {errors.p_value:.2g}"
    verdict("tool errors", figure, "worse", errors.verdict == "worse")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
