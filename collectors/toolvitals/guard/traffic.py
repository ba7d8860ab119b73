"""The third line of defence: what a call means for its run, and for the health of its tool."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Final

from toolvitals.digests import digest_value
from toolvitals.findings import OVERUSE, REFUSAL, Finding
from toolvitals.formats.model import RawCall
from toolvitals.guard import feedback
from toolvitals.guard.breaker import Breaker
from toolvitals.guard.conduct import STOPS_BEFORE_END, Conduct, Step
from toolvitals.guard.decision import REJECT, Call, Decision
from toolvitals.guard.fleet import Orders
from toolvitals.policy import BREAKER, FALLBACK, RULE

MAX_RUNS: Final = 10_000
MAX_BREAKERS: Final = 10_000


@dataclass(slots=True, eq=False)
class Permit:
    """Ties a call that was let through to what its outcome must update."""

    run_id: str | None
    conduct: Conduct | None
    step: Step | None = None
    breakers: Collection[Breaker] = ()


@dataclass(slots=True)
class Traffic:
    """Safe across threads and tasks: all state is behind one lock, which is never held around users' code."""

    accepts: Callable[[str, Call], bool]
    """Whether this tool could take the call's arguments."""
    clock: Callable[[], float]
    max_calls: int | None
    max_tokens: int | None
    polling_tools: Collection[str]
    polling_seconds: float
    fallbacks: Mapping[str, str]
    breaker_failures: int
    breaker_seconds: float
    _runs: OrderedDict[str, Conduct] = field(default_factory=OrderedDict)
    _breakers: dict[str, Breaker] = field(default_factory=dict)
    _fleet_breakers: dict[str, tuple[float, Breaker]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def start_turn(self, run_id: str, tokens: int, *, refused: bool) -> None:
        with self._lock:
            conduct = self._conduct(run_id)
            conduct.next_turn()
            conduct.tokens += tokens
            conduct.refused = conduct.refused or refused

    def spend(self, run_id: str, tokens: int) -> None:
        with self._lock:
            self._conduct(run_id).tokens += tokens

    def end_run(self, run_id: str) -> None:
        with self._lock:
            self._runs.pop(run_id, None)

    def state(self, tool: str) -> str:
        with self._lock:
            return self._breakers[tool].state(self.clock()) if tool in self._breakers else "closed"

    def review(
        self, decision: Decision, sent: RawCall, run_id: str | None, orders: Orders | None, *, in_turn: bool
    ) -> None:
        """Amend the decision, and give each call that may run its permit."""
        spares = (
            {call.id: self._spare(call, orders) for call in decision.calls}
            if self.fallbacks or orders
            else {}
        )
        with self._lock:
            now, conduct = self.clock(), None
            if run_id is not None:
                conduct = self._conduct(run_id)
                if not in_turn:
                    conduct.infer_turn()
                self._charge(decision, conduct)
                if decision.ends_run:
                    return
            for call in decision.calls:
                if decision.action != REJECT:
                    call._permit = Permit(run_id, conduct)
                    self._route(decision, call, call._permit, spares.get(call.id), orders, now)
            if conduct:
                self._watch(decision, sent, conduct, now)
            if decision.action == REJECT:
                for call in decision.calls:
                    self._leave(call._permit, None, now)
                decision.calls, decision.repairs = [], []

    def reroute(self, call: Call, orders: Orders | None) -> Call | None:
        """A call to the fallback, if one can run now."""
        name, usable = self._spare(call, orders)
        if not name or not usable:
            return None
        permit = Permit(call._permit.run_id if call._permit else None, None)
        with self._lock:
            admitted = self._enter(name, permit, orders, self.clock())
        return Call(name, call.arguments, call.id, permit) if admitted else None

    def settle(
        self, call: Call, *, failed: bool, healthy: bool | None, digest: str = "", ran: bool = True
    ) -> None:
        with self._lock:
            permit = call._permit or Permit(None, None, breakers=[self._breaker(call.name)])
            self._leave(permit, healthy, self.clock())
            if permit.conduct and permit.step:
                permit.conduct.settle(permit.step, failed=failed, result_digest=digest, answered=ran)

    def _charge(self, decision: Decision, conduct: Conduct) -> None:
        conduct.calls += len(decision.calls) or 1
        if self.max_calls is not None and conduct.calls > self.max_calls:
            spent = f"budget of {self.max_calls:,} calls"
        elif self.max_tokens is not None and conduct.tokens >= self.max_tokens:
            spent = f"budget of {self.max_tokens:,} tokens"
        else:
            return
        decision.findings.append(Finding(kind=REFUSAL, keyword="budget", message=f"the {spent} ran out"))
        _refuse(decision, "budget", feedback.budget(spent))
        decision.calls, decision.repairs, decision.ends_run = [], [], True

    def _route(
        self,
        decision: Decision,
        call: Call,
        permit: Permit,
        spare: tuple[str | None, bool] | None,
        orders: Orders | None,
        now: float,
    ) -> None:
        if orders and permit.conduct and orders.has(RULE):
            for failed in permit.conduct.failed_tools():
                if orders.find(RULE, failed, target=call.name):
                    return _refuse(decision, "policy", feedback.forbidden(failed, call.name))
        if self._enter(call.name, permit, orders, now):
            return None
        name, usable = spare or (None, False)
        if orders and call.name not in self.fallbacks:
            orders.find(FALLBACK, call.name)  # Only now does the entry bear on this run.
        if name and usable and self._enter(name, permit, orders, now):
            _advise(decision, feedback.rerouted(call.name, name))
            call.name = name
            return None
        reason = "policy" if self._breaker(call.name).admits(now) else "breaker"
        return _refuse(decision, reason, feedback.unavailable(call.name, None if usable else name))

    def _watch(self, decision: Decision, sent: RawCall, conduct: Conduct, now: float) -> None:
        rejected = decision.action == REJECT
        for call in decision.calls or [Call(sent.name[:200], sent.arguments)]:
            step = Step(call.name, conduct.depth, digest_value(call.arguments), now, failed=rejected)
            if call.name in self.polling_tools and not rejected:
                step.polling = (
                    conduct.polled_for(call.name, step.arguments_digest, now) <= self.polling_seconds
                )
            storm, warned = conduct.add(step)
            permit = call._permit
            if storm:
                decision.findings.append(storm)
            # A breaker's probe is our own idea, and paced already.
            if storm and warned and not (permit and any(b.probe is permit for b in permit.breakers)):
                return self._stop(decision, conduct, storm)
            if storm:
                _advise(decision, feedback.nudge(storm))
            elif (
                not step.polling and step.tool not in conduct.warned and conduct.history.dominates(step.tool)
            ):
                conduct.warned.add(step.tool)
                decision.findings.append(
                    Finding(kind=OVERUSE, keyword="share", message="over 60% of the calls")
                )
                _advise(decision, feedback.overuse(step.tool))
            if permit:
                permit.step = step
        conduct.stops, conduct.refused = 0, conduct.refused and rejected
        return None

    def _stop(self, decision: Decision, conduct: Conduct, storm: Finding) -> None:
        for _ in range(1 + sum(bool(call._permit and call._permit.step) for call in decision.calls)):
            conduct.withdraw()
        conduct.stop()
        decision.ends_run = conduct.stops >= STOPS_BEFORE_END
        if decision.reason in ("breaker", "policy") and not decision.ends_run:
            return  # That says more, and the call is refused anyway.
        cause = decision.feedback if decision.action == REJECT else ""
        _refuse(decision, "storm", feedback.say(cause, feedback.stop(storm)))

    def _spare(self, call: Call, orders: Orders | None) -> tuple[str | None, bool]:
        name = self.fallbacks.get(call.name)
        if name is None and orders and (entry := orders.find(FALLBACK, call.name, mark=False)):
            name = entry.target
        return name, bool(name and self.accepts(name, call))

    def _enter(self, tool: str, permit: Permit, orders: Orders | None, now: float) -> bool:
        breakers = [self._breakers.get(tool) or self._breaker(tool)]
        if orders and (entry := orders.find(BREAKER, tool)):
            # It starts open and is probed like any other, or nobody would see the tool recover.
            if self._fleet_breakers.get(tool, (None,))[0] != entry.created_at:
                opened = Breaker(
                    self.breaker_failures, self.breaker_seconds, retry_at=now + self.breaker_seconds
                )
                self._fleet_breakers[tool] = (entry.created_at, opened)
            breakers.append(self._fleet_breakers[tool][1])
        if not (breakers[0].admits(now) and breakers[-1].admits(now)):
            return False
        for breaker in breakers:
            breaker.enter(permit, now)
        permit.breakers = breakers
        return True

    def _leave(self, permit: Permit | None, healthy: bool | None, now: float) -> None:
        if permit:
            for breaker in permit.breakers:
                breaker.leave(permit, healthy, now)
            # A call that was given up may still report its outcome.
            permit.breakers = permit.breakers if healthy is None else ()

    def _breaker(self, tool: str) -> Breaker:
        if tool not in self._breakers:
            if len(self._breakers) >= MAX_BREAKERS:
                del self._breakers[next(iter(self._breakers))]
            self._breakers[tool] = Breaker(self.breaker_failures, self.breaker_seconds)
        return self._breakers[tool]

    def _conduct(self, run_id: str) -> Conduct:
        if run_id in self._runs:
            self._runs.move_to_end(run_id)
        else:
            self._runs[run_id] = Conduct()
            if len(self._runs) > MAX_RUNS:
                self._runs.popitem(last=False)
        return self._runs[run_id]


def _refuse(decision: Decision, reason: str, message: str) -> None:
    decision.action, decision.reason, decision.feedback = REJECT, reason, feedback.say(message)


def _advise(decision: Decision, message: str) -> None:
    decision.feedback = feedback.say(decision.feedback, message)
