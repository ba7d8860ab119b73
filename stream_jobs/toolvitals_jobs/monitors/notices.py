"""Retry storms and tool outages. They need no baseline, so they work from an agent's first call."""

from typing import Final

from msgspec import Struct, field

from toolvitals_jobs.monitors.ledger import IDLE_SECONDS, MAX_EXAMPLES, Ledger, example
from toolvitals_jobs.monitors.metrics import ERRORS, PARAMETERS, STORMS
from toolvitals_jobs.monitors.observation import Observation
from toolvitals_store.incidents import Cause, Incident, Recovery

OUTAGE_RUNS: Final = 5
GOOD_CALLS: Final = 5
_FAILURES: Final = PARAMETERS | ERRORS
_CHANCE: Final = 1e-4
_USUAL_STORMS: Final = 5
_MAX_STREAKS: Final = 256
_MAX_RUNS: Final = 50
_MAX_OUTAGES: Final = 10


class Storms(Struct):
    """One notice gathers an agent's storms, until there has been none for a whole interval."""

    notice: str = ""
    latest_at: float = 0.0
    latest_call: int = 0
    latest_run: str = ""
    notices: int = 0

    def observe(self, seen: Observation, ledger: Ledger) -> None:
        is_new = self.notice not in ledger.open
        if is_new:
            self.notices += 1
            # For an agent that has them every day, a storm is no news. A rise in them is a drift incident.
            severity = "info" if self.notices > _USUAL_STORMS else "warning"
            notice = ledger.draft("storm", "storm_rate", seen, seen, tool=seen.tool, severity=severity)
        else:
            notice = ledger.open[self.notice]
        notice.failures += 1
        notice.calls = seen.at_call - notice.began_at_call + 1
        notice.runs_affected += is_new or seen.run != self.latest_run
        notice.tool = notice.tool if notice.tool == seen.tool else None
        notice.causes = [Cause(dimension="tool", value=notice.tool)] if notice.tool else []
        if len(notice.examples) < MAX_EXAMPLES:
            notice.examples.append(example(seen, STORMS))
        what = (
            f"retry storm ({notice.examples[0].message})" if is_new else f"{notice.failures:,} retry storms"
        )
        notice.title = f"{notice.tool}: {what}" if notice.tool else f"{what}, with several tools"
        self.notice, self.latest_run = notice.id, seen.run
        self.latest_at, self.latest_call = ledger.now, seen.at_call
        (ledger.begin if is_new else ledger.touch)(notice)

    def advance(self, ledger: Ledger, interval: float, calls: int) -> None:
        if self.notice in ledger.open and ledger.now >= self.latest_at + interval:
            since = calls - self.latest_call - 1
            recovery = Recovery(reason="recovered" if since >= GOOD_CALLS else "traffic_stopped", calls=since)
            ledger.resolve(self.notice, self.latest_at + interval, recovery)


class Streak(Struct):
    """A tool's failures since it last worked."""

    first: Observation
    runs: list[str] = field(default_factory=list)
    runs_affected: int = 0
    calls: int = 0
    wasted: int = 0
    examples: list[Observation] = field(default_factory=list)
    notice: str = ""
    good_calls: int = 0
    heard_at: float = 0.0


class Outages(Struct):
    streaks: dict[str, Streak] = field(default_factory=dict)
    raised_at: dict[str, float] = field(default_factory=dict)

    def failed(self, seen: Observation, usual: float, ledger: Ledger, interval: float) -> None:
        """`usual` is the share of this tool's calls that fail in normal times."""
        if (streak := self.streaks.get(seen.tool)) is None:
            if len(self.streaks) >= _MAX_STREAKS:
                del self.streaks[next(tool for tool, old in self.streaks.items() if not old.notice)]
            streak = self.streaks[seen.tool] = Streak(seen)
        streak.calls, streak.good_calls, streak.heard_at = streak.calls + 1, 0, ledger.now
        if seen.run not in streak.runs:
            streak.runs = [*streak.runs[1 - _MAX_RUNS :], seen.run]
            streak.runs_affected += 1
            if len(streak.examples) < MAX_EXAMPLES:
                streak.examples.append(seen)
        if streak.notice:
            ledger.touch(_describe(ledger.open[streak.notice], streak))
        elif (
            self._is_outage(streak, usual)
            and ledger.now >= self.raised_at.get(seen.tool, -interval) + interval
        ):
            metric = "tool_error_rate" if seen.bad & ERRORS else "param_compliance"
            notice = ledger.draft("outage", metric, streak.first, seen, tool=seen.tool, severity="critical")
            streak.notice, self.raised_at[seen.tool] = notice.id, ledger.now
            ledger.begin(_describe(notice, streak))

    def succeeded(self, seen: Observation, ledger: Ledger) -> None:
        streak = self.streaks[seen.tool]
        streak.good_calls, streak.heard_at = streak.good_calls + 1, ledger.now
        if not streak.notice:
            del self.streaks[seen.tool]
        elif streak.good_calls >= GOOD_CALLS:
            self.close(streak.notice, seen.time, Recovery(reason="recovered", calls=GOOD_CALLS), ledger)

    def advance(self, ledger: Ledger, interval: float) -> None:
        for streak in list(self.streaks.values()):
            if streak.notice and ledger.now >= (end := streak.heard_at + IDLE_SECONDS):
                self.close(streak.notice, end, Recovery(reason="traffic_stopped"), ledger)
        self.raised_at = {tool: at for tool, at in self.raised_at.items() if ledger.now < at + interval}

    def close(self, notice: str, time: float, recovery: Recovery, ledger: Ledger) -> None:
        del self.streaks[ledger.open[notice].tool or ""]
        ledger.resolve(notice, time, recovery)

    def _is_outage(self, streak: Streak, usual: float) -> bool:
        # A tool that often fails needs a longer streak before it means anything.
        surprising = streak.runs_affected >= OUTAGE_RUNS and usual**streak.runs_affected < _CHANCE
        crowded = surprising and sum(bool(other.notice) for other in self.streaks.values()) >= _MAX_OUTAGES
        return surprising and not crowded and len(self.raised_at) < 2 * _MAX_OUTAGES


def _describe(notice: Incident, streak: Streak) -> Incident:
    notice.title = f"{notice.tool}: failed in {streak.runs_affected:,} runs in a row"
    notice.causes = [Cause(dimension="tool", value=notice.tool or "")]
    notice.failures = notice.calls = streak.calls
    notice.after = 1.0 if notice.metric == "tool_error_rate" else 0.0
    notice.runs_affected, notice.tokens_wasted = streak.runs_affected, streak.wasted or None
    notice.examples = [example(seen, _FAILURES) for seen in streak.examples]
    return notice
