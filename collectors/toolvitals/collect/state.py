"""The two things every layer looks up: the process's collector, and the run that the caller is in."""

import logging
import os
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Final

if TYPE_CHECKING:
    from toolvitals.collect.collector import Collector
    from toolvitals.collect.runs import Run

log: Final = logging.getLogger("toolvitals")
collector: "Collector | None" = None
_planned: "list[Callable[[], Collector]]" = []
_wanted = False


class Scope:
    """A declared run or, outside any, one thread or task."""

    __slots__ = ("applied", "held_out", "place", "run")

    def __init__(self, run: "Run | None" = None) -> None:
        self.run = run
        self.applied: tuple[str, ...] = ()
        self.held_out: tuple[str, ...] = ()
        self.place: Any = None
        """The ledger's notes."""


SCOPE: Final[ContextVar[Scope | None]] = ContextVar("toolvitals_scope", default=None)


def active() -> "Collector | None":
    if _planned:
        wake()
    return collector


def plan(build: "Callable[[], Collector] | None") -> None:
    """The checks take long to import, so a collector is built only once something can feed it."""
    _planned[:] = [build] if build else []
    if _wanted:
        wake()


def wake() -> None:
    """Called when a source of events is set up: a decorator, an SDK's adapter, the guard."""
    global collector, _wanted
    _wanted = True
    # No lock, since building imports. Two threads may both build; one collector is kept.
    for build in _planned[:]:
        built = build()
        if _planned == [build]:
            collector = built
            _planned.clear()


def current_run() -> "Run | None":
    scope = SCOPE.get()
    return scope.run if scope else None


def current_scope() -> Scope:
    scope = SCOPE.get()
    if scope is None:
        scope = Scope()
        SCOPE.set(scope)
    return scope


def new_id() -> str:
    # Not from `random`: the host may have seeded it, and would notice the draw.
    return os.urandom(8).hex()
