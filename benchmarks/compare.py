"""False and true findings of `compare` on the corpus: python -m benchmarks.compare [TRIES]"""

import random
import sys

from tests import corpus
from toolvitals_jobs.cli.analyze import analysed
from toolvitals_store import Filters
from toolvitals_store.compare.samples import Sample, load_sample
from toolvitals_store.compare.verdicts import compare_samples

TARGET = 0.05


def sample_of(path):
    with analysed([str(path)]) as (store, _):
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
    print(
        f"random halves of each of {len(shares)} files, {tries} tries: a difference in "
        f"{sum(shares) / len(shares):.1%}, at most {max(shares):.1%} for one file; "
        f"target {TARGET:.0%}: {'met' if max(shares) <= TARGET else 'missed'}"
    )
    swap = compare_samples(samples["agentdojo__gpt-4o-2024-05-13"], samples["agentdojo__command-r"])
    [errors] = [found for found in swap.metrics if found.metric == "tool_error_rate"]
    print(
        f"gpt-4o-2024-05-13 against command-r: tool errors {errors.a:.1%} and {errors.b:.1%}, "
        f"p = {errors.p_value:.2g}; target worse: {'met' if errors.verdict == 'worse' else 'missed'}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
