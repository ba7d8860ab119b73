"""From estimates to intervals and plain verdicts, with Bonferroni's correction for the number of metrics."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final, Literal

from scipy.special import stdtr, stdtrit

from toolvitals_store.compare.estimates import (
    MIN_UNITS,
    Estimate,
    Units,
    degrees_of_freedom,
    shares,
    standard_error,
)
from toolvitals_store.compare.model import Comparison, Difference, Side, Verdict
from toolvitals_store.compare.samples import Sample
from toolvitals_store.metrics import RATES, Rate

_ALPHA: Final = 0.05
# To say "no difference", the interval must be no wider than this on either side.
_SHARE_MARGIN, _RELATIVE_MARGIN = 0.1, 0.25

_SHARES: Final = {
    "success_rate": Rate("successes", "outcomes", higher_is_better=True),
    **{name: rate for name, rate in RATES.items() if name != "label_coverage"},
}
_MEANS: Final = {"tokens_per_turn": Rate("tokens", "usage_turns"), "calls_per_run": Rate("calls", "runs")}
_MIXES: Final = ("tool_mix", "state_mix", "argument_shape")
_NEUTRAL: Final = ("calls_per_run", *_MIXES)
METRICS: Final = (*_SHARES, "latency_p95", *_MEANS, *_MIXES)


@dataclass(frozen=True, slots=True)
class _Pair:
    a: Estimate | None
    b: Estimate | None
    detail: str = ""

    @property
    def units(self) -> int:
        return min(self.a.units, self.b.units) if self.a and self.b else 0


def compare_samples(a: Sample, b: Sample) -> Comparison:
    tasks = _shared_tasks(a, b)
    key = "run_task" if tasks else "unit"
    kept = [[run for run in side.runs if not tasks or run.get(key) in tasks] for side in (a, b)]
    numbers = {unit: at for at, unit in enumerate(dict.fromkeys(run[key] for runs in kept for run in runs))}
    pairs = dict(_pairs(*(Units(runs, key, numbers) for runs in kept)))
    testable = {name: [pair for pair in found if pair.units >= MIN_UNITS] for name, found in pairs.items()}
    tests = sum(map(bool, testable.values()))
    metrics = [
        min((_tested(name, pair, tests * len(found)) for pair in found), key=_clearest)
        if (found := testable[name])
        else _untested(name, next(iter(pairs[name]), _Pair(None, None)))
        for name in METRICS
    ]
    verdict, summary = _overall(metrics)
    return Comparison(
        a=_side(a),
        b=_side(b),
        paired=bool(tasks),
        tasks=len(tasks),
        verdict=verdict,
        summary=summary,
        metrics=metrics,
    )


def _shared_tasks(a: Sample, b: Sample) -> set[str]:
    """None, unless there are enough of them and they cover half of each side's runs."""
    first, second = ([run.get("run_task", "") for run in side.runs] for side in (a, b))
    shared = set(first) & set(second) - {""}
    covered = all(2 * sum(task in shared for task in tasks) >= len(tasks) for tasks in (first, second))
    return shared if len(shared) >= MIN_UNITS and covered else set()


def _pairs(a: Units, b: Units) -> Iterator[tuple[str, list[_Pair]]]:
    for name, rate in (_SHARES | _MEANS).items():
        yield name, [_Pair(_rate(a, rate), _rate(b, rate))]
    yield "latency_p95", [_Pair(a.latency_quantile(0.95), b.latency_quantile(0.95))]
    for name in _MIXES:
        yield name, [_Pair(one, other, detail) for detail, one, other in shares(a, b, name)]


def _rate(side: Units, rate: Rate) -> Estimate | None:
    hits, totals = side.column(rate.hits), side.column(rate.total)
    if rate.more_hits:
        hits = (hits + side.column(rate.more_hits)).clip(max=totals)
    found = side.ratio(hits, totals)
    return (
        replace(found, value=1 - found.value, influence=-found.influence)
        if found and rate.complement
        else found
    )


def _untested(metric: str, pair: _Pair) -> Difference:
    a, b = (estimate.value if estimate else None for estimate in (pair.a, pair.b))
    difference = None if a is None or b is None else b - a
    return Difference(metric=metric, detail=pair.detail, a=a, b=b, difference=difference)


def _tested(metric: str, pair: _Pair, tests: int) -> Difference:
    assert pair.a and pair.b
    is_share = metric in _SHARES or metric in _MIXES
    difference, error = pair.b.value - pair.a.value, standard_error(pair.a, pair.b, is_share=is_share)
    freedom = degrees_of_freedom(pair.a, pair.b)
    reach = error * float(stdtrit(freedom, 1 - _ALPHA / 2 / tests))
    chance = 2 * float(stdtr(freedom, -abs(difference) / error)) if error else float(not difference)
    verdict: Verdict
    if abs(difference) <= reach:
        margin = _SHARE_MARGIN if is_share else _RELATIVE_MARGIN * pair.a.value
        verdict = "no_difference" if reach <= margin else "not_enough_data"
    elif metric in _NEUTRAL:
        verdict = "different"
    else:
        higher_is_better = metric in _SHARES and _SHARES[metric].higher_is_better
        verdict = "better" if (difference > 0) == higher_is_better else "worse"
    limit = 1 if is_share else float("inf")
    return _untested(metric, pair).model_copy(
        update={
            "low": max(difference - reach, -limit),
            "high": min(difference + reach, limit),
            "p_value": min(chance * tests, 1.0),
            "verdict": verdict,
        }
    )


def _clearest(found: Difference) -> tuple[float, float]:
    return found.p_value or 0, -abs(found.difference or 0)


def _overall(metrics: list[Difference]) -> tuple[Verdict | Literal["mixed"], str]:
    def named(verdict: Verdict) -> str:
        return ", ".join(
            found.metric for found in metrics if found.verdict == verdict and found.difference is not None
        )

    worse, better, different, unsure = (
        named("worse"),
        named("better"),
        named("different"),
        named("not_enough_data"),
    )
    clauses = [
        f"{verb} on {names}"
        for verb, names in (("is worse", worse), ("is better", better), ("differs", different))
        if names
    ]
    if clauses:
        summary = f"B {'; it '.join(clauses)}."
        if worse and better:
            return "mixed", summary
        return "worse" if worse else "better" if better else "different", summary
    if not any(found.verdict == "no_difference" and found.metric in _SHARES for found in metrics):
        return "not_enough_data", "Not enough data to tell A and B apart: compare more runs."
    return "no_difference", "No difference was found." + (
        unsure and f" There is not enough data on {unsure}."
    )


def _side(sample: Sample) -> Side:
    return Side(
        runs=len(sample.runs), calls=sum(run.get("calls", 0) for run in sample.runs), sampled=sample.partial
    )
