"""A reader for nearly-JSON that refuses whatever could be read in two ways."""

import json
import re
from typing import Any, Final

from toolvitals.checks.arguments import MAX_NESTING, parse_json

_GAP = re.compile(r"(?:\s++|//[^\n]*+\n|/\*.*?\*/)*+", re.DOTALL)
_STRAY = re.compile(
    r"(?:[\s\ufeff\u200b,;\0]++|```(?:json|JSON|python)?|<[|｜][^<>]{1,40}[|｜]>|</?\w{1,30}>|\[/?TOOL_CALLS\])*+"
)
_SPARE_CLOSERS = re.compile(r"[\s}\]]*+")
_STRING = re.compile(
    r""""((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|“((?:[^“”\\]|\\.)*+)”|‘((?:[^‘’\\]|\\.)*+)’""", re.DOTALL
)
_BARE_KEY = re.compile(r"[^\W\d]\w*+")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?(?![\w.])")
_WORD = re.compile(r"(?:true|false|null|True|False|None)\b")
_WORDS: Final = {"true": True, "false": False, "null": None, "none": None}
_ESCAPE = re.compile(r"""\\(?:(?P<known>["'\\/bfnrt]|u[0-9a-fA-F]{4})|.)|(?P<quote>")""", re.DOTALL)
_COMMAS: Final = (",", "，")
_COLONS: Final = (":", "：")


def read_values(text: str, *, may_close: bool = False) -> list[Any]:
    """The values in `text`, past stray tokens. Raises ValueError rather than guess.

    With `may_close`, a lone object may lack its last brace if its last value is visibly whole.

    >>> read_values("```json {sku: 'A1', gift: True,} ```")
    [{'sku': 'A1', 'gift': True}]
    """
    reader = _Reader(text)
    values: list[Any] = []
    # A fence or tag that opens and never closes shows that more was to come.
    may_close &= not reader.skip(_STRAY).strip()
    while reader.at < len(text):
        if not text.startswith(("{", "[", "("), reader.at):
            raise ValueError("text outside the object")
        values.append(reader.value(0, may_close=may_close and not values))
        spare = reader.skip(_SPARE_CLOSERS).strip()
        reader.skip(_STRAY)
        if spare and reader.at < len(text):
            raise ValueError("brackets that do not match")
    return values


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def skip(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match[0] if match else ""

    def value(self, depth: int, *, may_close: bool = False) -> Any:
        if depth >= MAX_NESTING:
            raise ValueError("nested too deeply")
        if self._take(("{",)):
            return self._object(depth + 1, may_close)
        if self._take(("[",)):
            return self._array(depth + 1, "]")
        if self._take(("(",)):
            items = self._array(depth + 1, ")")
            if len(items) < 2:
                raise ValueError("a tuple, or a value in parentheses")
            return items
        if number := self.skip(_NUMBER):
            return parse_json(number)
        if word := self.skip(_WORD):
            return _WORDS[word.lower()]
        return self._string()

    def _object(self, depth: int, may_close: bool) -> dict[str, Any]:
        members: dict[str, Any] = {}
        while not self._take(("}",)):
            key = self.skip(_BARE_KEY) or self._string()
            if key in members or not self._take(_COLONS):
                raise ValueError("a repeated key, or no colon")
            value = members[key] = self.value(depth)
            gap = self.skip(_GAP)
            if may_close and self.at == len(self.text) and type(value) not in (int, float):
                break
            # On one line, a missing comma looks just like an unescaped quote.
            if not (self._take(_COMMAS) or self.text.startswith("}", self.at) or "\n" in gap):
                raise ValueError("no comma")
        return members

    def _array(self, depth: int, closer: str) -> list[Any]:
        items = []
        while not self._take((closer,)):
            items.append(self.value(depth))
            if not (self._take(_COMMAS) or self.text.startswith(closer, self.at)):
                raise ValueError("no comma")
        return items

    def _string(self) -> str:
        match = _STRING.match(self.text, self.at)
        if not match:
            raise ValueError("no value")
        self.at = match.end()
        return _unescape(match[match.lastindex or 0])

    def _take(self, symbols: tuple[str, ...]) -> bool:
        self.skip(_GAP)
        found = self.text.startswith(symbols, self.at)
        self.at += found
        return found


def _unescape(body: str) -> str:
    if "\\" not in body:
        return body
    escapes = [match for match in _ESCAPE.finditer(body) if not match["quote"]]
    if all(match["known"] for match in escapes):
        escaped = _ESCAPE.sub(lambda match: {'"': '\\"', "\\'": "'"}.get(match[0], match[0]), body)
        return str(json.loads(f'"{escaped}"', strict=False))
    # In C:\new\dir, "\n" is a line break or it is not. Python would also decode \x41, \0, \a and \v.
    if any(match["known"] or match[0][1] in "01234567NUauvx_\n" for match in escapes):
        raise ValueError("backslashes with two readings")
    return body
