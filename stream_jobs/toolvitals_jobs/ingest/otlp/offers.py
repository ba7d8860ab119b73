"""The tools that spans offer, kept under short names so that each trace need not hold a copy."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Final

from toolvitals.checks.toolset import Toolset
from toolvitals.digests import digest_text
from toolvitals.text import to_json
from toolvitals_jobs.ingest.recent import Recent

MAX_OFFERS: Final = 200
_PARTIAL: Final = "partial "


class Offers:
    def __init__(self, saved: Iterable[tuple[str, str]] = ()) -> None:
        self._definitions = Recent(MAX_OFFERS, saved)

    def add(self, tools: str, *, partial: bool) -> str:
        """Take definitions as JSON, and give their name."""
        name = (_PARTIAL if partial else "") + digest_text(tools)
        # Read and written again, so that nothing but definitions reaches a checkpoint.
        self._definitions[name] = self._definitions.get(name) or to_json(
            Toolset.from_json(tools.encode()).definitions
        )
        return name

    def toolset(self, name: str) -> Toolset | None:
        tools = self._definitions.get(name)
        return None if tools is None else _compiled(tools, name.startswith(_PARTIAL))

    def save(self) -> dict[str, str]:
        return dict(self._definitions.items())


@lru_cache(MAX_OFFERS)
def _compiled(tools: str, partial: bool) -> Toolset:
    return Toolset(Toolset.from_json(tools.encode()).definitions, complete=not partial)
