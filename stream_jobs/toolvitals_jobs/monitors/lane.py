"""The monitors of one population: the model's calls and turns, programmatic calls, or late labels."""

from typing import Final

from msgspec import Struct, field

from toolvitals_jobs.monitors.chart import BUCKETS
from toolvitals_jobs.monitors.detector import Gate
from toolvitals_jobs.monitors.history import History
from toolvitals_jobs.monitors.metrics import (
    ARGUMENT_SHAPE,
    LATENCY,
    MAIN,
    OF_TURNS,
    RATES,
    STATE_MIX,
    TOKENS,
    TOOL_MIX,
    Metric,
    positions,
)
from toolvitals_jobs.monitors.mix import Mix
from toolvitals_jobs.monitors.observation import Observation
from toolvitals_jobs.monitors.probe import Probe
from toolvitals_jobs.monitors.scope import Scope
from toolvitals_jobs.monitors.shapes import Shapes
from toolvitals_jobs.monitors.trend import Trend
from toolvitals_jobs.monitors.windows import WINDOW, Level

CALLS: Final = "calls"
PROGRAMMATIC: Final = "programmatic"
LABELS: Final = "labels"

MAX_TOOLS: Final = 512
_MAX_TOOLS_IN_RUN: Final = 64
_GENERATION: Final = 8192
"""A run that is idle for one or two of these many observations is forgotten, so no run has to end."""
_CANARY_CALLS: Final = 5000
_TYPICAL_PARAMETERS: Final = 3


class RunMarks(Gate):
    tools: dict[str, int] = field(default_factory=dict)
    """The tools it has used, with the rates in which each has failed."""
    transitions: list[str] = field(default_factory=list)


class ToolWatch(Struct, gc=False):
    rates: Scope = field(default_factory=lambda: Scope(of_tool=True))
    latency: Level = field(default_factory=Level)
    shapes: Shapes = field(default_factory=Shapes)
    last_index: int = 0


class Canary(Struct, gc=False):
    """A new model or prompt, judged on its own calls against the baseline of the one before it."""

    dimension: int
    value: str
    rates: Scope
    last_index: int


class Lane(Struct, gc=False):
    name: str
    count: int = 0
    rates: Scope = field(default_factory=Scope)
    tools: dict[str, ToolWatch] = field(default_factory=dict)
    canaries: list[Canary] = field(default_factory=list)
    tool_mix: Mix = field(default_factory=lambda: Mix(300, two_sided=True))
    state_mix: Mix = field(default_factory=lambda: Mix(300))
    latency: Level = field(default_factory=Level)
    tokens: Level = field(default_factory=lambda: Level(WINDOW))
    tokens_by_place: list[Level] = field(default_factory=lambda: [Level() for _ in range(BUCKETS)])
    trends: dict[int, Trend] = field(default_factory=dict)
    history: History = field(default_factory=History)
    floors: dict[str, int] = field(default_factory=dict)
    """By metric: the history before this index belongs to an earlier baseline."""
    runs: dict[str, RunMarks] = field(default_factory=dict)
    older_runs: dict[str, RunMarks] = field(default_factory=dict)

    def observe(self, seen: Observation, threshold: float) -> list[Probe]:
        """Complete the observation and count it. Returns the monitors that alarm."""
        seen.index = self.count = index = self.count + 1
        if index % _GENERATION == 0:
            self._age()
        if (run := self.runs.get(seen.run)) is None:
            older = self.older_runs.pop(seen.run, None)
            run = self.runs[seen.run] = older or RunMarks()
        watch = None
        if seen.tool and not seen.invented:
            watch = self.tools.get(seen.tool) or self._watch(seen.tool)
        if seen.latency is not None and watch is not None:
            self._judge_latency(seen, seen.latency, watch)
        if seen.tokens is not None:
            self._judge_tokens(seen, seen.tokens)

        known = seen.known
        seen.first = first = known & ~run.once
        seen.third = third = known & MAIN & ~run.thrice
        if bad := seen.bad:
            seen.third_hits = bad & third & run.twice
            run.fail(bad)
        alarms: list[Probe] = []
        if rates := self.rates.observe(seen, first, third, threshold):
            alarms += self._probes(rates, None)
        if self.canaries:
            self._observe_canaries(seen, threshold, alarms)
        if watch is None:
            seen.shapes = None
        else:
            self._observe_tool(seen, run, watch, threshold, alarms)
        if seen.transition in run.transitions:
            seen.transition = ""
        elif seen.transition:
            self._observe_transition(seen, run, threshold, alarms)
        self.history.add(seen)
        return alarms

    def scope_of(self, probe: Probe) -> Scope:
        return self.rates if probe.tool is None else self.tools[probe.tool].rates

    def mix_of(self, probe: Probe) -> Mix:
        if probe.tool is not None:
            return self.tools[probe.tool].shapes.mix(probe.parameter)
        return self.tool_mix if probe.metric == TOOL_MIX.name else self.state_mix

    def _judge_latency(self, seen: Observation, latency: float, watch: ToolWatch) -> None:
        """It is compared with the same tool's."""
        held = self.rates.held & LATENCY
        self.latency.add(latency, held)
        if (high := watch.latency.add(latency, held | watch.rates.held & LATENCY)) is not None:
            seen.known |= LATENCY
            if high:
                seen.bad |= LATENCY

    def _judge_tokens(self, seen: Observation, tokens: float) -> None:
        """They are compared with those at the same place in a run."""
        held = self.rates.held & TOKENS
        self.tokens.add(tokens, held)
        if (high := self.tokens_by_place[seen.bucket].add(tokens, held)) is not None:
            seen.known |= TOKENS
            if high:
                seen.bad |= TOKENS

    def _observe_tool(
        self, seen: Observation, run: RunMarks, watch: ToolWatch, threshold: float, alarms: list[Probe]
    ) -> None:
        tool, bad = seen.tool, seen.bad
        failed = run.tools.get(tool)
        watch.last_index = seen.index
        seen.first_for_tool = first = seen.known & ~(OF_TURNS | (failed or 0))
        if rates := watch.rates.observe(seen, first, 0, threshold):
            alarms += self._probes(rates, tool)
        if failed is None and len(run.tools) < _MAX_TOOLS_IN_RUN:
            run.tools[tool] = bad
            if seen.shapes is not None:
                if self.tool_mix.add(tool, seen.bucket):
                    alarms += self._judge(self.tool_mix, TOOL_MIX, threshold)
                for parameter in watch.shapes.add(seen.shapes):
                    mix, shared = watch.shapes.mix(parameter), threshold * _TYPICAL_PARAMETERS
                    alarms += self._judge(mix, ARGUMENT_SHAPE, shared, tool, parameter)
                if watch.shapes.unusual:
                    return
        else:
            seen.shapes = None
            if bad and failed is not None:
                run.tools[tool] = failed | bad
        if not bad:
            # Only a call that could become an example keeps its arguments.
            seen.arguments = ""

    def _observe_transition(
        self, seen: Observation, run: RunMarks, threshold: float, alarms: list[Probe]
    ) -> None:
        run.transitions.append(seen.transition)
        if self.state_mix.add(seen.transition, seen.bucket):
            found = self._judge(self.state_mix, STATE_MIX, threshold)
            alarms += [probe for probe in found if not probe.category.endswith((">precise", ">self_repair"))]

    def _observe_canaries(self, seen: Observation, threshold: float, alarms: list[Probe]) -> None:
        for canary in self.canaries:
            if seen.deployment[canary.dimension] == canary.value:
                canary.last_index = seen.index
                if rates := canary.rates.observe(seen, seen.first, seen.third, threshold) & ~self.rates.held:
                    alarms += self._probes(rates, None)
                if canary.rates.count == _CANARY_CALLS:
                    self.canaries = [other for other in self.canaries if other is not canary]

    def _judge(
        self, mix: Mix, metric: Metric, threshold: float, tool: str | None = None, parameter: str = ""
    ) -> list[Probe]:
        changed = mix.judge(threshold / metric.share)
        return [Probe(self.name, metric.name, tool, parameter, name, fell) for name, fell in changed]

    def _probes(self, rates: int, tool: str | None) -> list[Probe]:
        return [Probe(self.name, RATES[at].name, tool) for at in positions(rates)]

    def _watch(self, tool: str) -> ToolWatch | None:
        if len(self.tools) >= MAX_TOOLS:
            return None
        watch = self.tools[tool] = ToolWatch()
        return watch

    def _age(self) -> None:
        self.older_runs, self.runs = self.runs, {}
        self.canaries = [
            canary for canary in self.canaries if self.count - canary.last_index < 2 * _GENERATION
        ]
        if len(self.tools) >= MAX_TOOLS:
            self.tools = {
                tool: watch
                for tool, watch in self.tools.items()
                if watch.rates.held
                or any(mix.held for mix in watch.shapes.mixes.values())
                or (watch.rates.count > 2 and self.count - watch.last_index < _GENERATION)
            }
