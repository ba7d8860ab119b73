"""The entries of one agent's policy through their life: proposed, enabled or disabled, ended."""

from typing import Any, Final

from msgspec import Struct, field

from toolvitals.policy import Entry
from toolvitals_jobs.policy.effects import Tally, measure

MAX_ENTRIES: Final = 200
ENDED: Final = "ended"
_KEPT_SECONDS: Final = 7 * 86_400


class Line(Struct):
    """An entry as the stage keeps it."""

    kind: str
    status: str
    created_at: float
    expires_at: float
    facts: dict[str, Any]
    """Its other fields."""
    applied: Tally = field(default_factory=Tally)
    held_out: Tally = field(default_factory=Tally)


class Ledger(Struct):
    lines: dict[str, Line] = field(default_factory=dict)
    version: int = 0

    def live(self, id: str) -> Line | None:
        line = self.lines.get(id)
        return line if line and line.status != ENDED else None

    def propose(
        self, id: str, kind: str, time: float, lasts: float, *, enabled_by: str, **facts: Any
    ) -> None:
        """Add an entry, or prolong it if it is there. One that a person has disabled stays so."""
        if line := self.live(id):
            # In steps, so that a burst of failures is not a burst of versions.
            if time + lasts > line.expires_at + lasts / 10:
                line.expires_at = time + lasts
                self.version += 1
            return
        self.lines.pop(id, None)
        if len(self.lines) >= MAX_ENTRIES:
            spare = [
                key
                for status in (ENDED, "proposed")
                for key, old in self.lines.items()
                if old.status == status
            ]
            if not spare:
                return
            del self.lines[spare[0]]
        status = "enabled" if enabled_by else "proposed"
        self.lines[id] = Line(kind, status, time, time + lasts, {**facts, "enabled_by": enabled_by})
        self.version += 1

    def amend(self, line: Line, status: str | None = None, **facts: Any) -> None:
        if status not in (None, line.status) or any(line.facts.get(key) != facts[key] for key in facts):
            line.status = status or line.status
            line.facts.update(facts)
            self.version += 1

    def end(self, id: str, time: float) -> None:
        if line := self.live(id):
            line.expires_at = min(line.expires_at, time)
            self.amend(line, ENDED)

    def expire(self, now: float) -> None:
        """Ended entries stay for a week, to show what they achieved."""
        for id, line in list(self.lines.items()):
            if now >= line.expires_at + _KEPT_SECONDS:
                del self.lines[id]
                self.version += 1
            elif now >= line.expires_at:
                self.end(id, now)

    def entries(self) -> tuple[Entry, ...]:
        return tuple(
            Entry(
                id=id,
                kind=line.kind,
                status=line.status,
                created_at=line.created_at,
                expires_at=line.expires_at,
                effect=measure(line.applied, line.held_out),
                **line.facts,
            )
            for id, line in self.lines.items()
        )
