"""The default meaning rules: values that fit the schema and still cannot be right.

They run on every call, so what applies to each parameter is worked out once per tool.
"""

import re
import sys
from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from typing import Any, Final

from toolvitals.checks.conventions import (
    HISTORICAL,
    INFINITY,
    NEVER_A_DATE,
    bounding_pairs,
    id_format,
    snake_case,
    usual_range,
)
from toolvitals.checks.dates import LOOKS_LIKE_DATE, USUAL_DATE, date_problem, is_after
from toolvitals.checks.placeholders import placeholder_pattern
from toolvitals.checks.schema import MAX_FINDINGS, Schema, format_path
from toolvitals.findings import IMPLAUSIBLE_VALUE, Finding
from toolvitals.text import clean, to_json

DEFAULT_RULES: Final = ("date", "id_format", "order", "placeholder", "range")
_MAX_DEPTH: Final = 6
_MAX_ITEMS: Final = 100
_MAX_TEXT: Final = 200

Matcher = Callable[[str], object]
Usual = tuple[Matcher, float, float]
"""What passes text, and the bounds of numbers, that need no closer look."""
Problem = tuple[list[str | int], str, str, Any]
"""Path, rule, expectation and value."""


class Rules:
    """The rules for one place in a schema. Those for the places below it are compiled on first use."""

    def __init__(self, schema: Schema, nodes: list[Any], name: str = "", depth: int = 0) -> None:
        self._schema, self._name, self._depth = schema, name, depth
        self._forms = forms = schema.forms(*nodes)
        self._members: dict[str, Rules] = {}
        self._usuals: dict[str, Usual] = {}
        self._items: Rules | None = None
        self._listed = {key: snake_case(key) for form in forms for key in schema.properties(form)}
        self._pairs = tuple(bounding_pairs(self._listed)) if len(self._listed) > 1 else ()
        self._described = described = " ".join([str(form.get("description", "")) for form in forms])
        self._placeholder = placeholder_pattern(name)
        self._dated = not NEVER_A_DATE.fullmatch(name)
        self._format = id_format(name, described)
        if self._format and any("pattern" in form for form in forms):
            self._format = None
        self._usual = _usual_text(self._placeholder, self._format and self._format[0], self._dated)
        self._low, self._high = usual_range(name, described, forms)

    def check(self, arguments: dict[str, Any]) -> list[Finding]:
        problems = self._problems(arguments)
        return [_finding(*problem) for problem in problems[:MAX_FINDINGS]] if problems else []

    def is_usual(self) -> Callable[[dict[str, Any]], bool]:
        """A quick test that all members are declared and plausible."""
        usuals, members, pairs, learn = self._usuals, self._members, self._pairs, self._member

        def test(arguments: dict[str, Any]) -> bool:
            for key, value in arguments.items():
                usual = usuals.get(key) or learn(key)
                if usual is None:
                    return False
                kind = type(value)
                if (
                    usual[0](value)
                    if kind is str
                    else kind is bool or (kind is int and usual[1] <= value <= usual[2])
                ):
                    continue
                if members[key]._value(value):
                    return False
            return not (pairs and self._disorder(arguments))

        return test

    def _problems(self, members: dict[str, Any]) -> list[Problem]:
        problems: list[Problem] = []
        for key, value in members.items():
            usual = self._usuals.get(key) or self._member(key)
            # Most values are passed here, since a method call would cost more than the test.
            if usual is None or (
                usual[0](value)
                if type(value) is str
                else type(value) is int and usual[1] <= value <= usual[2]
            ):
                continue
            if found := self._members[key]._value(value):
                problems += [([key, *path], rule, expected, got) for path, rule, expected, got in found]
        return problems + self._disorder(members) if self._pairs else problems

    def _disorder(self, members: dict[str, Any]) -> list[Problem]:
        return [
            ([last], "order", f"must not come before {first}", members[last])
            for first, last, numbers in self._pairs
            if first in members and last in members and _reversed(members[first], members[last], numbers)
        ]

    def _value(self, value: Any) -> list[Problem] | None:
        kind = type(value)
        if kind is str:
            problem = None if len(value) > _MAX_TEXT or self._usual(value) else self._text(value)
        elif kind is int or kind is float:
            problem = None if self._low <= value <= self._high else ("range", self._expected_range())
        elif self._depth >= _MAX_DEPTH:
            return None
        elif kind is dict:
            return self._problems(value)
        else:
            return self._array(value) if kind is list else None
        if problem is None or self._is_given(value):
            return None
        return [([], *problem, value)]

    def _is_given(self, value: Any) -> bool:
        """What the tool's author lists or gives as a default is right, however it looks."""
        return any(
            "enum" in form or "const" in form or ("default" in form and form["default"] == value)
            for form in self._forms
        )

    def _text(self, text: str) -> tuple[str, str] | None:
        if self._placeholder.fullmatch(text):
            return "placeholder", "expected the real value, not a placeholder"
        if self._dated and (date := LOOKS_LIKE_DATE(text)):
            expected = date_problem(date, historical=bool(HISTORICAL.search(self._described)))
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

    def _member(self, key: str) -> Usual | None:
        if key not in self._listed:
            return None
        rules = self._members[key] = self._below(key, self._listed[key])
        usual = self._usuals[sys.intern(key)] = _shared((rules._usual, rules._low, rules._high))
        return usual

    def _below(self, key: str | int, name: str) -> "Rules":
        return Rules(self._schema, self._schema.member(self._forms, key), name, self._depth + 1)

    def _expected_range(self) -> str:
        if self._high == INFINITY:
            return f"expected at least {self._low}"
        return (
            f"expected at most {self._high}" if self._low < -1e9 else f"expected {self._low} to {self._high}"
        )


@lru_cache
def _shared(usual: Usual) -> Usual:
    """Most parameters have the same, and one object for them all stays in the processor's cache."""
    return usual


@lru_cache
def _usual_text(placeholder: re.Pattern[str], form: re.Pattern[str] | None, dated: bool) -> Matcher:
    """One expression that passes nearly all good text, and no bad text."""
    good = form.pattern if form else r".*+"
    if dated:
        good = rf"{USUAL_DATE}|(?!\d{{1,4}}+[-/.年]\d\d?[-/.月])(?:{good})"
    return re.compile(rf"(?!(?i:{placeholder.pattern})\Z)(?:{good})", re.DOTALL).fullmatch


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
