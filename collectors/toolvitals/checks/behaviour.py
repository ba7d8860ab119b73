"""The behaviour of one run: retries, storms and overuse. Shared by the guard and the processor.

Parallel calls cannot react to each other, so everything here looks only at earlier turns.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Final, Generic, Protocol, TypeVar

from toolvitals.findings import RETRY_STORM, Finding

STORM_REPEATS: Final = 3
STORM_FAILURES: Final = 5
MAX_CYCLE: Final = 4
OVERUSE_SHARE: Final = 0.6
OVERUSE_MIN_CALLS: Final = 10
# Bounds the work per call, however many calls one turn holds.
_LOOK_BACK: Final = 256


class Step(Protocol):
    """One call of a run."""

    tool: str
    depth: int
    """The ordinal of its model turn."""
    arguments_digest: str
    result_digest: str
    failed: bool
    answered: bool
    polling: bool
    in_storm: bool


S = TypeVar("S", bound=Step)


class History(Generic[S]):
    """A run's calls in order, with an index by tool."""

    __slots__ = ("by_tool", "steps")

    def __init__(self) -> None:
        self.steps: list[S] = []
        self.by_tool: dict[str, list[S]] = {}

    def add(self, step: S) -> int:
        """Append a call and return its index."""
        self.steps.append(step)
        self.by_tool.setdefault(step.tool, []).append(step)
        return len(self.steps) - 1

    def earlier(self, index: int) -> Iterator[S]:
        """The calls of earlier turns, latest first."""
        steps, depth = self.steps, self.steps[index].depth
        for at in range(index - 1, max(index - _LOOK_BACK, 0) - 1, -1):
            if steps[at].depth != depth:
                yield steps[at]

    def before(self, index: int) -> S | None:
        """The first of `earlier`, which is nearly always the call just before."""
        steps = self.steps
        if index and steps[index - 1].depth != steps[index].depth:
            return steps[index - 1]
        return next(self.earlier(index), None)

    def last_use(self, step: S) -> S | None:
        """The same tool's latest call in an earlier turn."""
        uses = self.by_tool[step.tool]
        if len(uses) == 1 and uses[0] is step:
            return None
        for use in islice(reversed(uses), _LOOK_BACK):
            if use.depth < step.depth:
                return use
        return None

    def is_retry(self, step: S) -> bool:
        last = self.last_use(step)
        return last is not None and last.failed

    def failures_in_a_row(self, index: int) -> int:
        """This failure and those just before it, one a turn, counted up to a storm's length."""
        step = self.steps[index]
        if not step.failed:
            return 0
        count, depth = 1, step.depth
        for before in self.earlier(index):
            if not before.failed or count == STORM_FAILURES:
                break
            count, depth = count + (before.depth != depth), before.depth
        return count

    def storm(self, index: int) -> Finding | None:
        """The storm that this call is in, as far as its outcome is known."""
        step = self.steps[index]
        if step.polling or index < STORM_REPEATS - 1:
            return None
        if len(self.by_tool[step.tool]) >= STORM_REPEATS and (period := self._cycle(index)):
            what = "the same call" if period == 1 else f"a cycle of {period} calls"
            message = f"{what} {STORM_REPEATS} times over with no progress"
            return Finding(kind=RETRY_STORM, keyword=f"period_{period}", message=message)
        if step.failed and self.failures_in_a_row(index) >= STORM_FAILURES:
            return Finding(
                kind=RETRY_STORM, keyword="failures", message=f"{STORM_FAILURES} failures in a row"
            )
        return None

    def dominates(self, tool: str) -> bool:
        """Whether the tool holds over 60% of a run of ten or more calls."""
        calls = len(self.steps)
        return calls >= OVERUSE_MIN_CALLS and len(self.by_tool[tool]) > OVERUSE_SHARE * calls

    def _cycle(self, index: int) -> int:
        steps, last = self.steps, self.steps[index]
        for period in range(1, min(MAX_CYCLE, (index + 1) // STORM_REPEATS) + 1):
            if steps[index - period].arguments_digest == last.arguments_digest:
                window = steps[index + 1 - STORM_REPEATS * period : index + 1]
                if _repeats(window, period):
                    return period
        return 0


def _repeats(window: Sequence[Step], period: int) -> bool:
    return all(
        first.tool == again.tool
        and first.depth != again.depth
        and not again.polling
        and first.arguments_digest == again.arguments_digest != ""
        and ((first.failed and again.failed) or first.result_digest == again.result_digest != "")
        for first, again in zip(window, window[period:], strict=False)
    )
