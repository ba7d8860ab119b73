"""From an alarm to its onset, its causes and its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Final

from toolvitals.findings import TOOL_ERROR
from toolvitals_jobs.monitors.causes import (
    CLEAR,
    COLUMNS,
    CONTEXT,
    Slice,
    best_slice,
    new_values,
    spreads_beyond,
    subtype,
)
from toolvitals_jobs.monitors.contrast import Contrast, best_split
from toolvitals_jobs.monitors.metrics import (
    AMOUNTS,
    ERRORS,
    LATENCY,
    MAIN,
    METRICS,
    OF_TURNS,
    PARAMETERS,
    SELECTION,
)
from toolvitals_jobs.monitors.observation import DEPLOYMENT, Observation
from toolvitals_jobs.monitors.probe import Probe
from toolvitals_jobs.monitors.settings import DetectionSettings
from toolvitals_jobs.monitors.trials import TOOL, Trials, field
from toolvitals_jobs.monitors.windows import p95
from toolvitals_store.incidents import Change

_MIN_LATENCY_RISE_MS: Final = 10.0
# How much better a slice must fit than a change all over. The more slices are tried, the more.
_TOOL_MARGIN: Final = 3.0
_DEPLOYMENT_MARGIN: Final = 0.0
_CONTEXT_MARGIN: Final = 5.0


@dataclass(slots=True)
class Study:
    probe: Probe
    third: bool
    onset: Observation
    slices: list[Slice]
    parameter: str
    error_kind: str
    gated: Contrast
    before: Trials
    after: Trials
    """Every trial in the slices since the onset."""

    @property
    def tool(self) -> str | None:
        return next((str(part.value) for part in self.slices if part.dimension == "tool"), None)

    @property
    def rates(self) -> Contrast:
        return Contrast.between(self.before, self.after)

    @property
    def levels(self) -> tuple[float, float]:
        """Before and after: shares of failures, or for latency and tokens the amounts."""
        if self.probe.bit & AMOUNTS:
            before, after = (
                [seen.amount(self.probe.bit) for seen in side.observations()]
                for side in (self.before, self.after)
            )
            return level(self.probe, before), level(self.probe, after)
        rates = self.rates
        return (1 - rates.before, 1 - rates.after) if self.probe.falling else (rates.before, rates.after)

    def matters(self, settings: DetectionSettings) -> bool:
        return self.gated.score > CLEAR and matters(self.probe, *self.levels, settings)


def matters(probe: Probe, before: float, after: float, settings: DetectionSettings) -> bool:
    """Whether a change has the minimum effect."""
    low, high = (after, before) if probe.falling else (before, after)
    if probe.bit & AMOUNTS:
        least = _MIN_LATENCY_RISE_MS if probe.bit == LATENCY else 0.0
    else:
        least = settings.min_points / 100 * METRICS[probe.metric].points
    return high > low and high - low >= max(least, low * settings.min_increase)


def level(probe: Probe, amounts: Sequence[float]) -> float:
    return p95(amounts) if probe.bit == LATENCY else fmean(amounts)


def study(probe: Probe, history: Trials, changes: Sequence[Change]) -> Study | None:
    """None when the history shows no rise."""
    options = [_Search(probe, history, third=False)]
    if probe.bit & MAIN and probe.tool is None and not probe.falling:
        options.append(_Search(probe, history, third=True))
    for option in options:
        option.find_new(changes)
    search = max(options, key=lambda option: option.score)
    if not search.score:
        return None
    if not probe.falling and (probe.bit or probe.parameter):
        tools = () if probe.bit & OF_TURNS else ("tool",)
        search.narrow(tools, _TOOL_MARGIN)
        if search.slices:
            search.find_new(changes)
        search.narrow(_varying(history), _DEPLOYMENT_MARGIN)
        if any(part.dimension in DEPLOYMENT for part in search.slices):
            search.narrow(tools, _TOOL_MARGIN)
        search.narrow(tuple(CONTEXT), _CONTEXT_MARGIN)
    return search.conclude(history)


def _varying(history: Trials) -> list[str]:
    return [name for name in DEPLOYMENT if ((values := history[COLUMNS[name]]) != values[0]).any()]


class _Search:
    def __init__(self, probe: Probe, history: Trials, *, third: bool) -> None:
        self.probe, self.third = probe, third
        self.slices: list[Slice] = []
        self.trials = everything = probe.gated(history, third)
        self.new_since: int | None = None
        if probe.tool is not None:
            self.slices = [Slice("tool", probe.tool)]
            self.trials = everything.where(everything[TOOL] == hash(probe.tool))
        self.score, self.onset = best_split(self.trials)
        if probe.tool is not None and spreads_beyond(
            Contrast.at(self.trials, self.onset), Contrast.at(everything, self.onset)
        ):
            # This tool was only the first to show it.
            self.slices, self.trials = [], everything
            self.score, self.onset = best_split(everything)

    def find_new(self, changes: Sequence[Change]) -> None:
        if self.new_since is not None or not self.trials:
            return
        if found := new_values(self.trials, self.score, self.onset, changes):
            self.new_since = since = min(change.at_call for change in found)
            new = [Slice(change.dimension, change.value, change.time) for change in found]
            earlier = self.trials[field("at_call")] < since
            after = ~earlier
            for part in new:
                after &= part.among(self.trials)
            if after.any():
                self.onset = self.trials.where(after).at(0).index
                self.trials = self.trials.where(after | earlier & (self.trials.indexes < self.onset))
                self.score = Contrast.at(self.trials, self.onset).score
                self.slices += new

    def narrow(self, dimensions: Sequence[str], margin: float) -> None:
        if not dimensions or any(part.dimension in dimensions for part in self.slices):
            return
        if part := best_slice(self.trials, self.onset, dimensions, margin):
            self.slices.append(part)
            self.trials = part.of(self.trials)
            if self.new_since is None and (split := best_split(self.trials))[0]:
                self.score, self.onset = split

    def conclude(self, history: Trials) -> Study | None:
        probe, onset = self.probe, self.onset
        before, after = probe.outcomes(history).split(onset)
        for part in self.slices:
            after = part.of(after)
            if part.first_seen is None:
                # A slice that has only just appeared, such as a longer list of tools, has no past of its own.
                before = part.of(before) or before
        if not before or not after:
            return None
        parameter, kind = probe.parameter, ""
        if probe.bit & (SELECTION | PARAMETERS | ERRORS) and not probe.falling:
            parameter = subtype(self.trials, onset, "parameter") if probe.bit != SELECTION else ""
            kind = subtype(self.trials, onset, "error_kind")
        kind = "" if kind == TOOL_ERROR else kind
        gated = Contrast.at(self.trials, onset)
        return Study(probe, self.third, after.at(0), self.slices, parameter, kind, gated, before, after)
