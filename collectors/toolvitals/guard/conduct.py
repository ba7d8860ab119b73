"""The conduct of one run: storms, overuse and what it has spent."""

from dataclasses import dataclass
from itertools import groupby
from typing import Final

from toolvitals.checks.behaviour import MAX_CYCLE, History
from toolvitals.findings import Finding
from toolvitals.recent import keep

# After a pause, asking again is no longer a loop: the world may have changed.
STOP_SECONDS: Final = 120
_RECENT_SECONDS: Final = 600
_KEPT_STEPS: Final = 50
# Enough for the longest cycle that makes a storm.
_KEPT_POLLS: Final = MAX_CYCLE


@dataclass(slots=True, eq=False)
class Step:
    tool: str
    depth: int
    arguments_digest: str
    time: float
    failed: bool = False
    polling: bool = False
    result_digest: str = ""
    answered: bool = False
    in_storm: bool = False
    nudged: bool = False


class Conduct:
    def __init__(self) -> None:
        self.history: History[Step] = History()
        self.calls = 0
        self.tokens = 0
        self.stops = 0
        """Turns stopped since a call was last let through."""
        self._stopped_at = -1
        self.depth = 0
        self.refused = False
        self.shaped_by: dict[str, bool] = {}
        """The policy entries that bore on its requests, and whether each was applied or held out."""
        self.overused: set[str] = set()
        self._polls: dict[tuple[str, str], float] = {}

    def infer_turn(self) -> None:
        """A call that comes while the last one is still running was made in the same turn."""
        last = self.history.steps[-1] if self.history.steps else None
        if last is None or last.answered or last.failed:
            self.depth += 1

    def polled_for(self, tool: str, digest: str, now: float) -> float:
        """Seconds since this run began to poll with these arguments."""
        return now - keep(self._polls, (tool, digest), self._polls.get((tool, digest), now), _KEPT_POLLS)

    def failed_tools(self, now: float) -> set[str]:
        """What has failed lately, in the turns since one went well. Named as in a route."""
        failed = {"refusal"} if self.refused else set()
        for depth, turn in groupby(reversed(self.history.steps), lambda step: step.depth):
            tools = {step.tool for step in turn if step.failed and now - step.time < _RECENT_SECONDS}
            if depth != self.depth:
                if not tools:
                    break
                failed |= tools
        return failed

    def add(self, step: Step) -> tuple[Finding | None, bool]:
        """Take a call in. Returns the storm that it would be part of, and whether it was warned of that."""
        if len(self.history.steps) >= 2 * _KEPT_STEPS:
            kept, self.history = self.history.steps[-_KEPT_STEPS:], History()
            for old in kept:
                self.history.add(old)
        index = self.history.add(step)
        storm = self.history.storm(index) if step.failed else self._foresee(index)
        if storm is None:
            return None, False
        step.in_storm = step.nudged = True
        before = list(self.history.earlier(index))
        warned = any(s.nudged and s.in_storm and s.depth == before[0].depth for s in before)
        return storm, warned and step.time - before[0].time < STOP_SECONDS

    def stop(self, count: int) -> None:
        """Take out the calls just added, so that trying them again meets the same stop."""
        for _ in range(count):
            tool = self.history.steps.pop().tool
            self.history.by_tool[tool].pop()
            if not self.history.by_tool[tool]:
                del self.history.by_tool[tool]
        self.stops += self._stopped_at != self.depth
        self._stopped_at = self.depth

    def settle(self, step: Step, *, failed: bool, result_digest: str, answered: bool = True) -> None:
        step.failed, step.result_digest, step.answered = failed, result_digest, answered
        steps = self.history.steps
        index = next((at for at in range(len(steps) - 1, -1, -1) if steps[at] is step), None)
        step.in_storm = index is not None and self.history.storm(index) is not None

    def _foresee(self, index: int) -> Finding | None:
        """The storm that a valid call makes if it ends as it did last time."""
        steps = self.history.steps
        step = steps[index]
        if len(self.history.by_tool[step.tool]) < 2:
            return None
        for before in reversed(steps[max(index - MAX_CYCLE, 0) : index]):
            if before.answered and before.tool == step.tool:
                same = before.arguments_digest == step.arguments_digest
                if same or (before.failed and steps[index - 1].in_storm):
                    step.failed, step.result_digest = before.failed, before.result_digest
                    storm = self.history.storm(index)
                    step.failed, step.result_digest = False, ""
                    return storm
        return None
