"""Every rate, defined once over the counts that rollups and `$call_counts` give."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Final

_BUCKET_GROWTH: Final = 1.05


@dataclass(frozen=True, slots=True)
class Rate:
    hits: str
    total: str
    complement: bool = False
    """The rate is the share that are not hits."""
    higher_is_better: bool = False
    more_hits: str = ""

    def of(self, counts: Mapping[str, Any]) -> float | None:
        """None where nothing could be judged.

        >>> RATES["param_compliance"].of({"param_failures": 1, "param_checked": 4})
        0.75
        """
        total = counts.get(self.total)
        if not total:
            return None
        hits = min(counts[self.hits] + counts.get(self.more_hits, 0), total)
        return float((total - hits if self.complement else hits) / total)


RATES: Final = {
    "selection_accuracy": Rate(
        "selection_failures", "selection_checked", complement=True, higher_is_better=True
    ),
    "label_coverage": Rate("labelled_calls", "calls", higher_is_better=True),
    "labelled_accuracy": Rate("labelled_failures", "labelled_calls", complement=True, higher_is_better=True),
    "suspect_selection_rate": Rate("suspect_selections", "similarity_calls"),
    "param_compliance": Rate("param_failures", "param_checked", complement=True, higher_is_better=True),
    "tool_error_rate": Rate("tool_errors", "results"),
    "retry_rate": Rate("retries", "calls"),
    "storm_rate": Rate("storms", "calls"),
    "overuse_rate": Rate("overuses", "calls"),
    # When a run's budget runs out, the finding is on the call that was refused.
    "refusal_rate": Rate("refusals", "turns", more_hits="call_refusals"),
    "self_repair_rate": Rate("repaired_failures", "failures", higher_is_better=True),
}


def latency_quantile(buckets: Mapping[int, int], level: float) -> float | None:
    """Milliseconds from a rollup's `latency` map, within 2.5%."""
    ordered = sorted(buckets)
    wanted = level * sum(buckets.values())
    for bucket, seen in zip(ordered, accumulate(buckets[at] for at in ordered), strict=True):
        if seen and seen >= wanted:
            return _BUCKET_GROWTH**bucket / 1000
    return None
