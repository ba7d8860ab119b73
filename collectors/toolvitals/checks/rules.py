"""The default meaning rules: values that fit the schema and still cannot be right.

They run on every call, so what applies to each parameter is worked out once per tool.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, Final

from toolvitals.checks.dates import LOOKS_LIKE_DATE, date_problem, is_after
from toolvitals.checks.placeholders import placeholder_pattern
from toolvitals.checks.schema import MAX_FINDINGS, Schema, format_path
from toolvitals.findings import IMPLAUSIBLE_VALUE, Finding
from toolvitals.text import clean, to_json

DEFAULT_RULES: Final = ("date", "id_format", "order", "placeholder", "range")
_MAX_DEPTH: Final = 6
_MAX_ITEMS: Final = 100
_MAX_TEXT: Final = 200

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\s_\-]+")
_INFINITY: Final = float("inf")
_RANGES: Final = (
    (
        r"limit|(page|result)_?(size|limit)|per_?page|(max|num|n)_(results|items|rows|records)|top_[kn]",
        1,
        10_000,
    ),
    (r"(.*_)?lat(itude)?|纬度", -90, 90),
    (r"(.*_)?(lon|lng|longitude)|经度", -180, 360),
    (r"port|端口", 0, 65_535),
    (r"month|月份", 0, 12),
    (r"page(_number)?|页码", 0, _INFINITY),
)
_SPECIAL_NUMBER = re.compile(r"(?<![\w.])(?:-1|0)(?![\w.]\d|\d)")
_NOT_A_COUNT = re.compile(
    r"credit|spend|amount|price|dollar|byte|integra|upper|lower|bound|speed|金额|额度", re.I
)
_HISTORICAL = re.compile(r"histor|century|\bBCE?\b|历史", re.I)
_NEVER_A_DATE = re.compile(r"(.*_)?(ids?|version|code|sku|number|no|phone|ref|reference|key|name|zip|isbn)")
_ID_FORMATS: Final = (
    (r"(.*_)?[ug]uids?", r"\{?[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}\}?", "a UUID"),
    (
        r"(.*_)?e_?mail_address(es)?|(user_|customer_|recipient_)?e_?mail|邮箱",
        r"(?s).+@.+",
        "an e-mail address",
    ),
    (r"(.*_)?ids?", r"\S(.*\S)?", "an id, not empty and with no space around it"),
)
_OPPOSITES: Final = (
    ("start", "end"),
    ("begin", "end"),
    ("start", "stop"),
    ("starts", "ends"),
    ("from", "to"),
    ("since", "until"),
    ("after", "before"),
    ("earliest", "latest"),
    ("check_in", "check_out"),
    ("checkin", "checkout"),
    ("departure", "return"),
    ("depart", "return"),
    ("pickup", "dropoff"),
    ("pickup", "drop_off"),
    ("min", "max"),
    ("minimum", "maximum"),
    ("开始", "结束"),
    ("起始", "截止"),
    ("入住", "退房"),
    ("最小", "最大"),
    ("最低", "最高"),
)
# Other numbers may run either way: from one account to another, from a start speed to an end speed.
_RISING_NUMBERS = re.compile(r"min|最[小低]|year|date|timestamp|line|page|年")

Problem = tuple[list[str | int], str, str, Any]
"""Path, rule, expectation and value."""


class Rules:
    """The rules for one place in a schema. Those for the places below it are compiled on first use."""

    def __init__(self, schema: Schema, nodes: list[Any], name: str = "", depth: int = 0) -> None:
        self._schema, self._name, self._depth = schema, name, depth
        self._forms = forms = schema.forms(*nodes)
        self._members: dict[str, Rules] = {}
        self._items: Rules | None = None
        self._listed = {key: _words(key) for form in forms for key in schema.properties(form)}
        self._pairs = list(_pairs(self._listed)) if len(self._listed) > 1 else []
        described = " ".join(str(form.get("description", "")) for form in forms)
        # What the tool's author lists or gives as a default is right, however it looks.
        self._chosen = any("enum" in form or "const" in form for form in forms)
        self._defaults = [form["default"] for form in forms if "default" in form]
        self._is_placeholder = placeholder_pattern(name).fullmatch
        self._dated = not _NEVER_A_DATE.fullmatch(name)
        self._historical = bool(_HISTORICAL.search(described))
        self._format = None if any("pattern" in form for form in forms) else _id_format(name, described)
        self._low, self._high = _range(name, described, forms)

    def check(self, arguments: dict[str, Any]) -> list[Finding]:
        problems = self._object(arguments)
        return [_finding(*problem) for problem in problems[:MAX_FINDINGS]] if problems else []

    def _object(self, members: dict[str, Any]) -> list[Problem]:
        problems: list[Problem] = []
        for key, value in members.items():
            rules = self._members.get(key) or self._member(key)
            if rules and (found := rules._value(value)):
                problems += [([key, *path], rule, expected, got) for path, rule, expected, got in found]
        for first, last, numbers in self._pairs:
            if first in members and last in members and _reversed(members[first], members[last], numbers):
                problems.append(([last], "order", f"must not come before {first}", members[last]))
        return problems

    def _value(self, value: Any) -> list[Problem] | None:
        kind = type(value)
        if kind is str:
            problem = self._text(value) if len(value) <= _MAX_TEXT else None
        elif kind is int or kind is float:
            problem = None if self._low <= value <= self._high else ("range", self._expected_range())
        elif self._depth >= _MAX_DEPTH:
            return None
        elif kind is dict:
            return self._object(value)
        else:
            return self._array(value) if kind is list else None
        if problem is None or self._chosen or value in self._defaults:
            return None
        return [([], *problem, value)]

    def _text(self, text: str) -> tuple[str, str] | None:
        if self._is_placeholder(text):
            return "placeholder", "expected the real value, not a placeholder"
        if self._dated and (date := LOOKS_LIKE_DATE(text)):
            expected = date_problem(date, historical=self._historical)
            return ("date", expected) if expected else None
        if self._format and not self._format[0].fullmatch(text):
            return "id_format", f"expected {self._format[1]}"
        return None

    def _array(self, items: list[Any]) -> list[Problem]:
        if self._items is None:
            self._items = self._below(0, self._name)
        return [
            ([at, *path], rule, expected, value)
            for at, item in enumerate(islice(items, _MAX_ITEMS))
            for path, rule, expected, value in self._items._value(item) or ()
        ]

    def _member(self, key: str) -> "Rules | None":
        if key not in self._listed:
            return None
        self._members[key] = self._below(key, self._listed[key])
        return self._members[key]

    def _below(self, key: str | int, name: str) -> "Rules":
        return Rules(self._schema, self._schema.member(self._forms, key), name, self._depth + 1)

    def _expected_range(self) -> str:
        if self._high == _INFINITY:
            return f"expected at least {self._low}"
        return (
            f"expected at most {self._high}" if self._low < -1e9 else f"expected {self._low} to {self._high}"
        )


def _words(name: str) -> str:
    """
    >>> _words("checkInDate")
    'check_in_date'
    """
    return _WORD_BREAK.sub("_", name).lower()


def _id_format(name: str, described: str) -> tuple[re.Pattern[str], str] | None:
    if not name.endswith(("id", "ids", "mail", "address", "addresses", "邮箱")) or "empty" in described:
        return None
    return next(
        ((re.compile(form), what) for names, form, what in _ID_FORMATS if re.fullmatch(names, name)), None
    )


def _range(name: str, described: str, forms: list[dict[str, Any]]) -> tuple[float, float]:
    low, high = next(
        ((low, high) for names, low, high in _RANGES if re.fullmatch(names, name)), (-_INFINITY, _INFINITY)
    )
    if name == "limit" and _NOT_A_COUNT.search(described):
        return -_INFINITY, _INFINITY
    if low == 1:  # "0 for no limit"
        low = min([low, *map(int, _SPECIAL_NUMBER.findall(described))])
    # The schema's own bounds outrank ours.
    if any("minimum" in form or "exclusiveMinimum" in form for form in forms):
        low = -_INFINITY
    if any("maximum" in form or "exclusiveMaximum" in form for form in forms):
        high = _INFINITY
    return low, high


def _pairs(listed: dict[str, str]) -> Iterator[tuple[str, str, bool]]:
    """Parameters that bound a range, and whether numbers in them must rise."""
    by_words = {f"_{words}_": key for key, words in listed.items()}
    for words, key in by_words.items():
        for first, last in _OPPOSITES:
            if first in words:
                edge = "_" if first.isascii() else ""
                other = by_words.get(words.replace(edge + first + edge, edge + last + edge), key)
                if other != key:
                    yield key, other, bool(_RISING_NUMBERS.search(words))


def _reversed(first: Any, last: Any, numbers: bool) -> bool:
    if isinstance(first, str) and isinstance(last, str):
        return is_after(first, last)
    # Zero and -1 often stand for "no end".
    return numbers and type(first) in (int, float) and type(last) in (int, float) and first > last > 0


def _finding(path: list[str | int], rule: str, expected: str, value: Any) -> Finding:
    return Finding(
        kind=IMPLAUSIBLE_VALUE,
        path=format_path(path),
        keyword=rule,
        message=clean(expected, 300),
        got=clean(to_json(value), 1_000),
    )
