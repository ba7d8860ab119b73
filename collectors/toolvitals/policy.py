"""The fleet policy: what the monitor learned from all of an agent's processes, on its way back to each."""

from hashlib import blake2b
from typing import Final

from pydantic import Field

from toolvitals.events import Part

BREAKER: Final = "breaker"
HINT: Final = "hint"
MODEL: Final = "model"
FALLBACK: Final = "fallback"
RULE: Final = "rule"


class Arm(Part):
    """The calls that an entry concerns, in the runs that had it or in those held out."""

    runs: int = 0
    calls: int = 0
    failures: int = 0
    blocked: int = 0

    @property
    def failure_rate(self) -> float | None:
        return self.failures / self.calls if self.calls else None


class Effect(Part):
    applied: Arm = Field(default_factory=Arm)
    held_out: Arm = Field(default_factory=Arm)
    difference: float | None = None
    """Failure rate with the entry, less that without: below zero is better."""
    interval: tuple[float, float] | None = None
    """95%, with the run as the unit. None until both arms have enough runs."""
    verdict: str = "not enough data"
    """Or `helps`, `harms`, `no clear effect`."""


class Entry(Part):
    """One correction. Guards ignore kinds that they do not know. Times are epoch seconds."""

    id: str
    kind: str
    """`breaker`, `hint`, `model`, `fallback` or `rule`."""
    status: str = "proposed"
    """`proposed`, `enabled`, `disabled`, or `ended` once it has expired or its cause is gone."""
    summary: str = ""
    """One sentence for people. It holds tool and model names, so it is never markup."""
    created_at: float = 0
    expires_at: float
    hold_out: float = 0
    """The share of runs that go without it."""
    tool: str = ""
    parameter: str = ""
    hint: str = ""
    """For display. Each guard words the hint from its own schema, so no text travels into prompts."""
    model: str = ""
    target: str = ""
    """The model or tool to use instead or, in a rule, the tool that must not follow a failure of `tool`."""
    incident: str = ""
    enabled_by: str = ""
    effect: Effect = Field(default_factory=Effect)

    def holds_out(self, run: str) -> bool:
        """The same answer in every process, and independent between entries."""
        key = f"{self.id}\0{run}".encode("utf-8", "surrogatepass")
        return int.from_bytes(blake2b(key, digest_size=4).digest()) < self.hold_out * 2**32


class Policy(Part):
    """The body of an agent's `policy` document, and of `GET /v1/policy`."""

    v: int = 1
    agent: str = "default"
    environment: str = "default"
    version: int = 0
    """Rises whenever an entry is added, or changes its status or expiry."""
    entries: tuple[Entry, ...] = ()

    def in_force(self, now: float) -> list[Entry]:
        return [entry for entry in self.entries if entry.status == "enabled" and now < entry.expires_at]
