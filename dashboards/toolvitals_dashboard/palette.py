"""One meaning for each colour, on every page.

The hues are Okabe and Ito's, which colour-blind readers can tell apart, and all of them show on both
light and dark backgrounds. Colour never stands alone: each state also has a sign and a name.
"""

from typing import NamedTuple

MEASURE = "#7270e8"
GOOD = "#009e73"
BAD = "#d55e00"
NEUTRAL = "#8a8f98"
# For parts of a whole, where no part is good or bad.
SHADES = ("#4b47c4", "#a9a7f5", "#7270e8", "#d6d5fb", "#37357f")


class Look(NamedTuple):
    colour: str
    sign: str
    meaning: str


_STATES = {
    "precise": Look(GOOD, "✓", "A right call, even if its tool failed"),
    "self_repair": Look("#56b4e9", "↺", "Succeeds where the same tool had just failed"),
    "novel_path": Look("#1f7fc4", "↗", "Succeeds after a failure, by a route seldom taken"),
    "param_hallucination": Look("#e69f00", "≠", "Something is wrong with the arguments"),
    "tool_mismatch": Look("#cc79a7", "?", "An unknown or wrong tool"),
    "over_invocation": Look("#dccb28", "∞", "In a retry storm, or overused"),
    "chain_collapse": Look(BAD, "✕", "The third or later failure in a row"),
    "refusal": Look(NEUTRAL, "⊘", "The model refused, or the budget ran out"),
}
STATES = tuple(_STATES)


def look(state: str) -> Look:
    """States are an open set, so one that a later release adds is drawn too."""
    return _STATES.get(state, Look(NEUTRAL, "·", ""))


def _theme(name: str, **colours: str) -> dict[str, str]:
    return {f"theme.{name}.{option}": colour for option, colour in colours.items()}


THEME: dict[str, object] = {
    "theme.baseFontSize": 15,
    "theme.baseRadius": "0.5rem",
    "theme.paddingTop": "0rem",
    "theme.paddingBottom": "3rem",
    "theme.showWidgetBorder": True,
    **_theme(
        "light",
        primaryColor="#5652d0",
        backgroundColor="#ffffff",
        secondaryBackgroundColor="#f6f7f9",
        textColor="#1b1e25",
        borderColor="#dfe2e8",
    ),
    **_theme(
        "dark",
        primaryColor=MEASURE,
        backgroundColor="#101217",
        secondaryBackgroundColor="#191c23",
        textColor="#e7e9ee",
        borderColor="#2d323d",
    ),
}
