"""Names one monitor, and reads from an observation what that monitor sees."""

from msgspec import Struct

from toolvitals_jobs.monitors.metrics import ARGUMENT_SHAPE, POSITIONS, TOOL_MIX
from toolvitals_jobs.monitors.observation import Observation
from toolvitals_jobs.monitors.trials import NOTHING, Column, Trials, field


class Probe(Struct, frozen=True, array_like=True):
    lane: str
    metric: str
    tool: str | None = None
    parameter: str = ""
    category: str = ""
    """Of a mix: a tool, a move between states, or a shape."""
    falling: bool = False
    """It looks for a fall, so events and their absence swap places."""

    @property
    def bit(self) -> int:
        """0 for a mix."""
        return 1 << POSITIONS[self.metric] if self.metric in POSITIONS else 0

    def category_of(self, seen: Observation) -> str | None:
        if self.metric == ARGUMENT_SHAPE.name:
            return seen.shapes.get(self.parameter) if seen.shapes and seen.tool == self.tool else None
        if self.metric == TOOL_MIX.name:
            return None if seen.shapes is None else seen.tool
        return seen.transition or None

    def outcome(self, seen: Observation) -> bool | None:
        """Whether it was an event, as it counts in the metric itself. None if it was no trial."""
        if bit := self.bit:
            return bool(seen.bad & bit) != self.falling if seen.known & bit else None
        name = self.category_of(seen)
        return None if name is None else (name == self.category) != self.falling

    def gated_outcome(self, seen: Observation, third: bool) -> bool | None:
        """The same up to the run's first or third failure, which makes trials close to independent."""
        if not (bit := self.bit):
            return self.outcome(seen)
        trials, events = self._gate(third)
        return bool(getattr(seen, events) & bit) != self.falling if getattr(seen, trials) & bit else None

    def outcomes(self, history: Trials) -> Trials:
        """Every `outcome`."""
        if self.bit:
            return self._of_rate(history, "known", "bad")
        names = history[Column((self.metric, self.tool, self.parameter), self._category_code)]
        return history.with_events((names == hash(self.category)) != self.falling).where(names != NOTHING)

    def gated(self, history: Trials, third: bool) -> Trials:
        """Every `gated_outcome`."""
        return self._of_rate(history, *self._gate(third)) if self.bit else self.outcomes(history)

    def _gate(self, third: bool) -> tuple[str, str]:
        """The masks of an observation that mark a trial, and an event."""
        if third:
            return "third", "third_hits"
        return "first" if self.tool is None else "first_for_tool", "bad"

    def _of_rate(self, history: Trials, trials: str, events: str) -> Trials:
        some = history.where(history[field(trials)] & self.bit != 0)
        return some.with_events((some[field(events)] & self.bit != 0) != self.falling)

    def _category_code(self, seen: Observation) -> int:
        return NOTHING if (name := self.category_of(seen)) is None else hash(name)
