"""Finding tool calls that a model wrote into the text of its reply."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, Final

from toolvitals.formats.model import RawCall

MAX_LEAKS: Final = 50
_decode_prefix = json.JSONDecoder().raw_decode
_TAGGED = re.compile(r"<tool_call>|<function_call>|<\|python_tag\|>|\[TOOL_CALLS\]")
_NAMED = re.compile(
    r"to=functions\.(?P<harmony>[\w.\-]+)[^{]{0,80}<\|message\|>|<function=(?P<llama>[\w.\-]+)>"
    r"|\[TOOL_CALLS\](?P<mistral>[\w.\-]+)\[ARGS\]"
)
_FENCE = re.compile(r"```(?:json|tool_call|tool_code)?\s*(?=[{\[])")
_SEPARATOR = re.compile(r"[\s;,]*")
_NAME_KEYS: Final = ("name", "tool", "function", "tool_name")
_ARGUMENT_KEYS: Final = ("arguments", "parameters", "args", "input")


def find_leaked_calls(text: str, offered: Collection[str] | None) -> list[RawCall]:
    """Calls in call markup, or JSON that names a tool on offer and opens or ends the reply.

    Markup whose body cannot be read gives a call that is marked malformed.
    """
    if "{" not in text and "<" not in text:
        return []
    calls: list[RawCall] = []
    for match in _NAMED.finditer(text):
        values, _ = _values(text, match.end())
        name = match[match.lastgroup or 0]
        calls.append(RawCall(name, values[0]) if values else RawCall(name, malformed=True))
        if len(calls) >= MAX_LEAKS:
            break
    return (calls or _tagged(text) or _bare(text, offered))[:MAX_LEAKS]


def _tagged(text: str) -> list[RawCall]:
    calls: list[RawCall] = []
    for match in _TAGGED.finditer(text):
        found = list(_calls(_values(text, match.end())[0]))
        opens_json = text[match.end() : match.end() + 50].lstrip().startswith(("{", "["))
        calls += found or ([RawCall("", malformed=True)] if opens_json else [])
        if len(calls) >= MAX_LEAKS:
            break
    return calls


def _bare(text: str, offered: Collection[str] | None) -> list[RawCall]:
    if not offered:
        return []
    calls = list(_calls(_values(text, 0)[0]))
    if not calls and (fence := _FENCE.search(text)):
        values, end = _values(text, fence.end())
        # A block that prose goes on to explain is an example, not an attempt.
        calls = list(_calls(values)) if text[end:].strip() in ("```", "") else []
    return [call for call in calls if call.name.strip().removeprefix("functions.") in offered]


def _values(text: str, position: int) -> tuple[list[Any], int]:
    values: list[Any] = []
    while len(values) < MAX_LEAKS:
        gap = _SEPARATOR.match(text, position)
        position = gap.end() if gap else position
        if not text.startswith(("{", "["), position):
            break
        try:
            value, position = _decode_prefix(text, position)
        except (ValueError, RecursionError):
            break
        values.append(value)
    return values, position


def _calls(values: list[Any]) -> Iterator[RawCall]:
    for value in values:
        if isinstance(value, list):
            yield from _calls([item for item in value if isinstance(item, dict)])
        elif isinstance(value.get("tool_calls"), list):
            yield from _calls([value["tool_calls"]])
        elif isinstance(value.get("function"), dict):
            yield from _calls([value["function"]])
        else:
            name = next((value[key] for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
            key = next((key for key in _ARGUMENT_KEYS if key in value), None)
            # With a description it is a definition being quoted.
            if name and key and "description" not in value:
                yield RawCall(name, value[key])
