"""One open drift incident: its running figures, and the evidence that it is over."""

from math import log
from typing import Final, Literal

from msgspec import Struct, field

from toolvitals.recent import keep
from toolvitals_jobs.monitors import wording
from toolvitals_jobs.monitors.causes import Slice
from toolvitals_jobs.monitors.contrast import Contrast
from toolvitals_jobs.monitors.lane import PROGRAMMATIC
from toolvitals_jobs.monitors.ledger import MAX_EXAMPLES, example
from toolvitals_jobs.monitors.metrics import AMOUNTS, ERRORS, METRICS, PARAMETERS, SELECTION, TOOL_MIX
from toolvitals_jobs.monitors.observation import DEPLOYMENT, Observation
from toolvitals_jobs.monitors.probe import Probe
from toolvitals_jobs.monitors.study import Study, level
from toolvitals_store.incidents import Cause, Incident, Recovery

_RECOVERY_EVIDENCE: Final = 9.0
_MAX_RUNS: Final = 2000
_MAX_AMOUNTS: Final = 500
_CRITICAL_RISE: Final = 0.2
_MISSING_FAILURES: Final = 10


def in_own_terms(metric: str, share: float) -> float:
    return round(1 - share if METRICS[metric].inverted else share, 6)


class Healing(Struct, gc=False):
    """A CUSUM for the return to the baseline."""

    gain: float
    """Evidence from one trial that went well..."""
    loss: float
    """...and against, from one that did not."""
    ceiling: float
    """The highest share of failures that counts as recovered, whatever the gated trials say."""
    evidence: float = 0.0
    since: int = 0
    trials: int = 0
    events: int = 0
    amounts: list[float] = field(default_factory=list)

    @classmethod
    def between(cls, gated: Contrast, rates: Contrast) -> "Healing":
        usual, now = min(max(gated.before, 1e-4), 0.99), gated.after
        # Half mended is not recovered, so the alternative is never far above the baseline.
        worse = min(usual + 0.8 * (now - usual), max(2 * usual, usual + 0.05))
        worse = min(max(worse, usual + 0.15 * usual * (1 - usual)), (1 + usual) / 2)
        ceiling = rates.before + 0.4 * (rates.after - rates.before)
        return cls(log((1 - usual) / (1 - worse)), log(worse / usual), ceiling)


class Case(Struct, gc=False):
    """The headline signal of an incident, followed call by call."""

    probe: Probe
    third: bool
    slices: list[Slice]
    parameter: str
    error_kind: str
    onset: Observation
    before: float
    healing: Healing
    patience: float
    """How many other calls show that a deployment named as the cause has been withdrawn."""
    others_in_a_row: int = 0
    trials: int = 0
    events: int = 0
    typical_events: int = 0
    """Those with the named parameter and kind of error."""
    typical_before: float = 0.0
    runs: dict[str, None] = field(default_factory=dict)
    runs_affected: int = 0
    wasted: int = 0
    amounts: list[float] = field(default_factory=list)
    examples: list[Observation] = field(default_factory=list)

    @classmethod
    def of(cls, study: Study, latest_index: int) -> "Case":
        share = len(study.after) / max(latest_index - study.onset.index, len(study.after))
        healing = Healing.between(study.gated, study.rates)
        named = study.slices, study.parameter, study.error_kind
        case = cls(study.probe, study.third, *named, study.onset, study.levels[0], healing, 100 / share)
        earlier = study.before.where(study.before.events).observations()
        case.typical_before = sum(map(case._is_typical, earlier)) / len(study.before)
        for seen, event in zip(study.after.observations(), study.after.events.tolist(), strict=True):
            case._count(seen, event)
        return case

    @property
    def tool(self) -> str | None:
        return next((str(part.value) for part in self.slices if part.dimension == "tool"), None)

    @property
    def recovered(self) -> bool:
        return self.healing.evidence > _RECOVERY_EVIDENCE

    @property
    def in_lull(self) -> bool:
        """The latest calls fail far less than the trouble did, which shows long before a recovery does."""
        healing = self.healing
        rate = (self.events - healing.events) / max(self.trials - healing.trials, self.events, 1)
        return healing.trials * rate - healing.events > _MISSING_FAILURES

    @property
    def after(self) -> float:
        if self.probe.bit & AMOUNTS:
            return level(self.probe, self.amounts)
        share = self.events / self.trials
        return 1 - share if self.probe.falling else share

    def follow(self, seen: Observation) -> bool:
        """Returns whether the observation says anything about this incident."""
        deployed = True
        for part in self.slices:
            if seen not in part:
                if part.dimension not in DEPLOYMENT:
                    return False
                deployed = False
        if (event := self.probe.outcome(seen)) is None:
            return False
        if deployed:
            self.others_in_a_row = 0
            self._count(seen, event)
        else:
            # Good calls beside a bad canary prove nothing, but after a rollback they are all there is.
            self.others_in_a_row += 1
            if self.others_in_a_row < self.patience:
                return False
        if seen.blocked and not event:
            return False
        self._heal(seen, event)
        return True

    def add_waste(self, seen: Observation) -> None:
        if seen.bad & self.probe.bit and all(seen in part for part in self.slices):
            self.wasted += seen.wasted

    def recovery(self) -> Recovery:
        healing, probe = self.healing, self.probe
        share = healing.events / healing.trials
        rate = level(probe, healing.amounts) if probe.bit & AMOUNTS else 1 - share if probe.falling else share
        return Recovery(reason="recovered", calls=healing.trials, rate=in_own_terms(probe.metric, rate))

    def describe(self, incident: Incident, *, has_usage: bool) -> None:
        probe, after = self.probe, self.after
        incident.title = self._title(after)
        incident.metric, incident.tool, incident.severity = probe.metric, self.tool, self._severity(after)
        incident.before, incident.after = (in_own_terms(probe.metric, x) for x in (self.before, after))
        incident.failures, incident.calls = self.events, self.trials
        incident.began_at = min(self.onset.time, incident.detected_at)
        incident.began_at_call = min(self.onset.at_call, incident.detected_at_call)
        incident.causes = self.causes()
        incident.runs_affected, incident.tokens_wasted = (
            self.runs_affected,
            self.wasted if has_usage else None,
        )
        incident.examples = [example(seen, probe.bit, self._remark(seen)) for seen in self.examples]

    def causes(self) -> list[Cause]:
        found = [
            part.cause() for part in sorted(self.slices, key=lambda part: part.dimension not in DEPLOYMENT)
        ]
        caller = PROGRAMMATIC if self.probe.lane == PROGRAMMATIC else ""
        more = {"parameter": self.parameter, "error_kind": self.error_kind, "caller": caller}
        return found + [Cause(dimension=name, value=value) for name, value in more.items() if value]

    def _title(self, after: float) -> str:
        probe, figures = self.probe, (self.before, after, self.events)
        if probe.bit and (self.parameter or self.error_kind):
            # The title names one kind of failure, so it counts only that kind.
            figures = self.typical_before, self.typical_events / self.trials, self.typical_events
        what = (
            wording.errors(self.error_kind)
            if probe.bit == ERRORS
            else wording.problem(probe.metric, self.error_kind)
        )
        text = wording.drift(probe, what, wording.context(self.slices), *figures, self.trials)
        return wording.sentence(".".join(filter(None, (self.tool, self.parameter))), text)

    def _is_typical(self, seen: Observation) -> bool:
        named = self.parameter in ("", seen.parameter) and self.error_kind in ("", seen.error_kind)
        return named or not self.probe.bit

    def _count(self, seen: Observation, event: bool) -> None:
        self.trials += 1
        if self.probe.bit & AMOUNTS:
            self.amounts.append(seen.amount(self.probe.bit))
            del self.amounts[:-_MAX_AMOUNTS]
        if not event:
            return
        self.events += 1
        self.wasted += seen.wasted if self.probe.bit else 0
        typical = self._is_typical(seen)
        self.typical_events += typical
        if seen.run not in self.runs:
            self.runs_affected += 1
            keep(self.runs, seen.run, None, _MAX_RUNS)
            if typical and not self.probe.falling and len(self.examples) < MAX_EXAMPLES:
                self.examples.append(seen)

    def _heal(self, seen: Observation, event: bool) -> None:
        healing = self.healing
        if not healing.trials:
            healing.since = seen.index
        healing.trials += 1
        healing.events += event
        if self.probe.bit & AMOUNTS and len(healing.amounts) < _MAX_AMOUNTS:
            healing.amounts.append(seen.amount(self.probe.bit))
        if (hit := self.probe.gated_outcome(seen, self.third)) is not None:
            healing.evidence += -healing.loss if hit else healing.gain
        if healing.evidence <= 0 or (self.recovered and healing.events > healing.ceiling * healing.trials):
            healing.evidence, healing.trials, healing.events, healing.amounts = 0.0, 0, 0, []

    def _remark(self, seen: Observation) -> str:
        if self.probe.bit & AMOUNTS:
            return wording.amount(self.probe.metric, seen.amount(self.probe.bit))
        if self.probe.parameter:
            return f"{self.probe.parameter} is {self.probe.category}"
        return seen.messages[0][1] if seen.messages else ""

    def _severity(self, after: float) -> Literal["info", "warning", "critical"]:
        if self.probe.metric == TOOL_MIX.name:
            return "info"
        failing = self.probe.bit & (SELECTION | PARAMETERS | ERRORS)
        return "critical" if failing and after - self.before >= _CRITICAL_RISE else "warning"
