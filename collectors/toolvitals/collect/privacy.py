"""How much content an event keeps. Findings and metrics are the same at every level."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Final, Literal

from toolvitals.collect.masking import mask
from toolvitals.findings import Finding
from toolvitals.text import clean

Capture = Literal["none", "arguments", "full"]

_GOT_CHARACTERS: Final = 300
# Masking sees this far past the clip, so that a secret which straddles it is still recognised.
_MARGIN: Final = 400


@dataclass(frozen=True, slots=True)
class Privacy:
    capture: Capture = "arguments"
    hook: Callable[[str], str] | None = None
    """The user's own masking, applied after the built-in one."""
    masking: bool = True
    max_arguments: int = 2_000
    max_result: int = 8_000

    def text(self, text: str, limit: int) -> str:
        """Mask and clip."""
        text = clean(text, limit + _MARGIN)
        if self.masking:
            text = mask(text)
        if self.hook:
            try:
                text = clean(self.hook(text), limit)
            except Exception:
                return "[masking failed]"
        return text[:limit]

    def arguments(self, text: str) -> str:
        return "" if self.capture == "none" else self.text(text, self.max_arguments)

    def result(self, text: str) -> str:
        return self.text(text, self.max_result) if self.capture == "full" else ""

    def findings(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(map(self._finding, findings))

    def _finding(self, finding: Finding) -> Finding:
        # With the name in front, the value of a parameter called `password` is recognised as a secret.
        label = f"{finding.path}="
        got = finding.got if self.capture != "none" else ""
        if got and self.masking and finding.path:
            got = mask(label + got).removeprefix(label)
        if finding.kind == "bad_result" and self.capture != "full":
            got = ""
        path = self.text(finding.path, 200) if finding.path else ""
        return finding.model_copy(update={"path": path, "got": got and self.text(got, _GOT_CHARACTERS)})
