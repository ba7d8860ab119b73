"""The open runs: their budgets, and the answer to storms and overuse."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Final

from toolvitals.findings import OVERUSE, REFUSAL, Finding
from toolvitals.guard import feedback
from toolvitals.guard.conduct import Conduct, Step
from toolvitals.guard.decision import REJECT, Decision

MAX_RUNS: Final = 10_000
STOPS_BEFORE_END: Final = 3


@dataclass(slots=True)
class Runs:
    """Safe across threads and tasks. Past `MAX_RUNS`, the run that has been quiet longest is forgotten."""

    max_calls: int | None
    max_tokens: int | None
    polling_tools: Collection[str]
    polling_seconds: float
    clock: Callable[[], float]
    lock: threading.Lock = field(default_factory=threading.Lock)
    _open: OrderedDict[str, Conduct] = field(default_factory=OrderedDict)

    def start_turn(self, run_id: str, *, refused: bool) -> None:
        with self.lock:
            conduct = self._conduct(run_id)
            conduct.depth += 1
            conduct.refused = conduct.refused or refused

    def spend(self, run_id: str, tokens: int) -> None:
        with self.lock:
            self._conduct(run_id).tokens += tokens

    def note_request(self, run_id: str, entries: dict[str, bool]) -> None:
        with self.lock:
            conduct = self._conduct(run_id)
            conduct.shaped_by = conduct.shaped_by | entries

    def end(self, run_id: str) -> None:
        with self.lock:
            self._open.pop(run_id, None)

    def charge(self, run_id: str, decision: Decision, in_turn: bool) -> Conduct:
        """Count the call against the run's budgets."""
        with self.lock:
            conduct = self._conduct(run_id)
            if not in_turn:
                conduct.infer_turn()
            conduct.calls += len(decision.calls) or 1
            if self.max_calls is not None and conduct.calls > self.max_calls:
                spent = f"budget of {self.max_calls:,} calls"
            elif self.max_tokens is not None and conduct.tokens >= self.max_tokens:
                spent = f"budget of {self.max_tokens:,} tokens"
            else:
                return conduct
        decision.findings.append(Finding(kind=REFUSAL, keyword="budget", message=f"the {spent} ran out"))
        decision.refuse("budget", feedback.budget(spent))
        decision.ends_run = True
        return conduct

    def watch(
        self, conduct: Conduct, decision: Decision, calls: list[tuple[str, str]], exempt: bool
    ) -> list[Step]:
        """Add calls, each a tool and its arguments' digest, to the history unless they are stopped."""
        rejected, steps = decision.action == REJECT, []
        with self.lock:
            now = self.clock()
            for tool, digest in calls:
                steps.append(step := Step(tool, conduct.depth, digest, now, rejected))
                if tool in self.polling_tools and not rejected:
                    step.polling = conduct.polled_for(tool, digest, now) <= self.polling_seconds
                storm, warned = conduct.add(step)
                if storm:
                    decision.findings.append(storm)
                    if warned and not exempt:
                        conduct.stop(len(steps))
                        _stop(decision, storm, ends_run=conduct.stops >= STOPS_BEFORE_END)
                        return []
                    decision.advise(feedback.nudge(storm))
                elif conduct.history.dominates(tool) and not step.polling and tool not in conduct.overused:
                    conduct.overused.add(tool)
                    decision.findings.append(
                        Finding(kind=OVERUSE, message="holds over 60% of the run's calls")
                    )
                    decision.advise(feedback.overuse(tool))
            conduct.stops, conduct.refused = 0, conduct.refused and rejected
        return steps

    def _conduct(self, run_id: str) -> Conduct:
        if run_id in self._open:
            self._open.move_to_end(run_id)
        else:
            self._open[run_id] = Conduct()
            if len(self._open) > MAX_RUNS:
                self._open.popitem(last=False)
        return self._open[run_id]


def _stop(decision: Decision, storm: Finding, *, ends_run: bool) -> None:
    decision.ends_run = ends_run
    # A breaker's refusal says more, until it has been ignored too often.
    if ends_run or decision.reason not in ("breaker", "policy"):
        cause = decision.feedback if decision.action == REJECT else ""
        decision.refuse("storm", feedback.say(cause, feedback.stop(storm)))
