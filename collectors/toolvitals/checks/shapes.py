"""The shape of each argument: enough to notice a change of format, with none of the content."""

import re
from typing import Any, Final

MAX_SHAPES: Final = 24
_MAX_DEPTH: Final = 3
_TEXT_SHAPES: Final = {
    "YYYY-MM-DD": r"\d{4}-\d\d?-\d\d?",
    "YYYY-MM-DDThh:mm": r"\d{4}-\d\d-\d\dT\d\d:\d\d\S*",
    "YYYY-MM-DD hh:mm": r"\d{4}-\d\d-\d\d \d\d?:\d\d.*",
    "YYYY/MM/DD": r"\d{4}/\d\d?/\d\d?",
    "YYYY年M月D日": r"\d{4}年\d\d?月\d\d?[日号]",
    "NN/NN/YYYY": r"\d\d?/\d\d?/\d{2,4}",
    "NN.NN.YYYY": r"\d\d?\.\d\d?\.\d{4}",
    "NN-NN-YYYY": r"\d\d?-\d\d?-\d{4}",
    "date in words": r"(?:[A-Z][a-z]{2,8} \d\d?(?:[a-z]{2})?,?|\d\d? [A-Z][a-z]{2,8}) \d{4}",
    "hh:mm": r"\d\d?:\d\d(?::\d\d)?",
    "number as text": r"-?\d+(?:\.\d+)?",
    "boolean as text": r"[Tt]rue|[Ff]alse",
    "uuid": r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "url": r"https?://.*",
    "JSON as text": r"""[\[{]\s*["'\d\[{\]}].*""",
    "empty text": "",
}
_NAMES: Final = ("text", *_TEXT_SHAPES)
_match_text = re.compile("|".join(f"({pattern})" for pattern in _TEXT_SHAPES.values()), re.DOTALL).fullmatch
# How the shapes start. Most text starts otherwise.
_may_have_shape = re.compile(r"[\d\[{\-]|\Z|[A-Z][a-z]{2,8} \d|[Tt]rue|[Ff]alse|http|[0-9a-fA-F]{8}-").match
_TYPE_SHAPES: Final[dict[type, str]] = {
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "array",
    dict: "object",
}


def shapes_of(arguments: dict[str, Any]) -> dict[str, str]:
    """
    >>> shapes_of({"date": "12/25/2026", "legs": [{"seats": 2}]})
    {'date': 'NN/NN/YYYY', 'legs': 'array', 'legs[]': 'object', 'legs[].seats': 'number'}
    """
    shapes: dict[str, str] = {}
    _add(shapes, "", arguments, 0)
    return shapes


def _add(shapes: dict[str, str], prefix: str, members: dict[str, Any], depth: int) -> None:
    for name, value in members.items():
        if len(shapes) >= MAX_SHAPES:
            return
        # Other keys, such as the addresses in a map, are content.
        if not (
            isinstance(name, str)
            and len(name) <= 64
            and (name.isidentifier() or name.replace("-", "_").isidentifier())
        ):
            continue
        path = prefix + name
        shape = shapes[path] = _TYPE_SHAPES.get(type(value)) or _shape(value)
        if shape == "array" and value:
            path, value = path + "[]", value[0]
            shape = shapes[path] = _shape(value)
        if shape == "object" and depth < _MAX_DEPTH:
            _add(shapes, path + ".", value, depth + 1)


def _shape(value: Any) -> str:
    if isinstance(value, str):
        if not _may_have_shape(value):
            return "text"
        match = _match_text(value[:64])
        return _NAMES[match.lastindex or 0] if match else "text"
    return _TYPE_SHAPES.get(type(value), "other")
