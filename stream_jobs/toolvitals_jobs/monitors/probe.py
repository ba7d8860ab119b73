"""Names one monitor, and reads from an observation what that monitor sees."""

from collections.abc import Iterable

from msgspec import Struct

from toolvitals_jobs.monitors.metrics import ARGUMENT_SHAPE, POSITIONS, TOOL_MIX
from toolvitals_jobs.monitors.observation import Observation

Point = tuple[Observation, bool]
"""A trial, and whether it was an event."""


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

    def outcomes(self, observations: Iterable[Observation]) -> list[Point]:
        """Every trial, as it counts in the metric itself."""
        if bit := self.bit:
            return [(seen, bool(seen.bad & bit) != self.falling) for seen in observations if seen.known & bit]
        named = ((seen, self.category_of(seen)) for seen in observations)
        return [(seen, (name == self.category) != self.falling) for seen, name in named if name is not None]

    def gated(self, observations: Iterable[Observation], third: bool) -> list[Point]:
        """The trials up to each run's first or third failure, which are close to independent."""
        if not (bit := self.bit):
            return self.outcomes(observations)
        falling = self.falling
        if third:
            return [(o, bool(o.third_hits & bit) != falling) for o in observations if o.third & bit]
        if self.tool is not None:
            return [(o, bool(o.bad & bit) != falling) for o in observations if o.first_for_tool & bit]
        return [(o, bool(o.bad & bit) != falling) for o in observations if o.first & bit]
