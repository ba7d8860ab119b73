"""The fixed limits that users add."""

from typing import Final

from msgspec import Struct, field

from toolvitals_jobs.monitors import wording
from toolvitals_jobs.monitors.case import in_own_terms
from toolvitals_jobs.monitors.chart import MEMORY
from toolvitals_jobs.monitors.lane import LABELS
from toolvitals_jobs.monitors.ledger import IDLE_SECONDS, MAX_EXAMPLES, Ledger, example
from toolvitals_jobs.monitors.metrics import AMOUNTS, LATENCY, METRICS, POSITIONS
from toolvitals_jobs.monitors.observation import Observation
from toolvitals_jobs.monitors.probe import Probe
from toolvitals_jobs.monitors.settings import Threshold
from toolvitals_jobs.monitors.study import level
from toolvitals_store.incidents import Cause, Recovery

_AMOUNT_CHECKS: Final = 10
"""In each window. A quantile is too costly to take at every call."""


class Gauge(Struct, gc=False):
    """The sliding window of one threshold."""

    values: list[float] = field(default_factory=list)
    total: float = 0.0
    count: int = 0
    usual: float = 0.0
    usual_count: int = 0
    """The baseline is made of what has left the window outside an incident."""
    failures: list[Observation] = field(default_factory=list)
    incident: str = ""
    calm_since: int = 0
    heard_at: float = 0.0

    def observe(self, rule: Threshold, lane: str, seen: Observation, ledger: Ledger) -> None:
        bit = 1 << POSITIONS[rule.metric]
        if rule.tool not in (None, seen.tool):
            return
        if bit & AMOUNTS:
            value = seen.latency if bit == LATENCY else seen.tokens
        else:
            value = float(seen.bad & bit > 0) if seen.known & bit else None
        if value is None or (seen.blocked and not value and self.incident):
            return
        if seen.bad & bit:
            self.failures = [*self.failures[1 - MAX_EXAMPLES :], seen]
        self.heard_at = ledger.now
        if lane != LABELS:
            self._add(value, rule.window)
        elif value and 0.0 in self.values:
            # The call was counted as a pass when it came.
            self.values[-1 - self.values[::-1].index(0.0)] = value
            self.total += value
        due = not bit & AMOUNTS or self.count % (rule.window // _AMOUNT_CHECKS) == 0
        if due and len(self.values) == rule.window:
            self._judge(rule, seen, ledger)

    def advance(self, ledger: Ledger) -> None:
        if self.incident and ledger.now >= (end := self.heard_at + IDLE_SECONDS):
            self.close(end, Recovery(reason="traffic_stopped"), ledger)

    def close(self, time: float, recovery: Recovery, ledger: Ledger) -> None:
        ledger.resolve(self.incident, time, recovery)
        self.incident = ""
        if recovery.reason != "recovered":
            self.values, self.total = [], 0.0
        if recovery.reason == "accepted":
            self.usual, self.usual_count = 0.0, 0

    def _add(self, value: float, window: int) -> None:
        self.values.append(value)
        self.total += value
        self.count += 1
        if len(self.values) > window:
            oldest = self.values.pop(0)
            self.total -= oldest
            if not self.incident:
                self.usual_count += 1
                self.usual += (oldest - self.usual) / min(self.usual_count, MEMORY)

    def _judge(self, rule: Threshold, seen: Observation, ledger: Ledger) -> None:
        probe, share = Probe("", rule.metric), self.total / rule.window
        current = in_own_terms(rule.metric, level(probe, self.values) if probe.bit & AMOUNTS else share)
        if rule.points_worse is not None:
            broken = self.usual_count >= rule.window / 2 and share - self.usual > rule.points_worse / 100
        else:
            broken = current > rule.above if rule.above is not None else current < (rule.below or 0.0)
        if broken:
            self.calm_since = self.count
            if not self.incident:
                self._open(rule, current, seen, ledger)
        elif self.incident and (calm := self.count - self.calm_since) >= rule.window / 2:
            self.close(seen.time, Recovery(reason="recovered", calls=calm, rate=current), ledger)

    def _open(self, rule: Threshold, current: float, seen: Observation, ledger: Ledger) -> None:
        metric, bit = rule.metric, 1 << POSITIONS[rule.metric]
        incident = ledger.draft("threshold", metric, seen, seen, tool=rule.tool, severity=rule.severity)
        incident.after, incident.calls = current, rule.window
        if not bit & AMOUNTS:
            incident.failures = round(self.total)
            incident.before = in_own_terms(metric, self.usual) if self.usual_count else None
        if rule.points_worse is not None:
            limit = f"over {rule.points_worse:g} points worse than {wording.percent(incident.before or 0)}"
        else:
            side, value = ("above", rule.above) if rule.above is not None else ("below", rule.below or 0.0)
            limit = f"{side} the limit of {wording.amount(metric, value)}"
        window = f"{rule.window:,} {METRICS[metric].unit}"
        text = f"{metric} is {wording.amount(metric, current)} over {window}, {limit}"
        incident.title = f"{rule.tool}: {text}" if rule.tool else text
        incident.causes = [Cause(dimension="tool", value=rule.tool)] if rule.tool else []
        incident.examples = [example(failure, bit) for failure in self.failures]
        self.incident = incident.id
        ledger.begin(incident)
