"""Finding tool calls that a model wrote into the text of its reply."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, Final

from toolvitals.formats.model import RawCall

MAX_LEAKS: Final = 50
_MAX_CODE: Final = 20_000
_decode_prefix = json.JSONDecoder().raw_decode
_TAGGED = re.compile(r"<tool_call>|<function[_-]call>|<\|python_tag\|>|\[TOOL_CALLS\]")
_NAMED = re.compile(
    r"to=functions\.(?P<harmony>[\w.\-]+)[^{]{0,80}<\|message\|>|<function=(?P<llama>[\w.\-]+)>"
    r"|\[TOOL_CALLS\](?P<mistral>[\w.\-]+)\[ARGS\]|<invoke name=\"(?P<xml>[\w.\-]+)\">"
    r"|<\|tool_call_begin\|>\s*(?:functions\.)?(?P<kimi>[\w.\-]+):\d+\s*<\|tool_call_argument_begin\|>"
    r"|<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?(?P<deepseek>[\w.\-]+)(?:<｜tool▁sep｜>|\s*```json)"
)
_PARAMETER = re.compile(r'\s*<parameter(?:=| name=")([\w.\-]+)"?>\n?(.*?)\n?</parameter>', re.DOTALL)
_END_OF_PARAMETERS = re.compile(r"\s*</(?:function|invoke)>")
_FENCE = re.compile(r"```(?:json|tool_call|tool_code)?\s*(?=[{\[])|\n(?=\[?\{\s*\"(?:name|type)\")")
_BROKEN = re.compile(r"""\s*\[?\s*\{\s*["']name["']\s*:\s*["']([^"'\n]+)["']\s*,\s*["'](?:argum|param)""")
_PYTHON_CALL = re.compile(r"\s*\[?\s*([\w.]+)\((?:\w+=|\))")
_SEPARATOR = re.compile(r"[\s;,]*")
_NAME_KEYS: Final = ("name", "tool", "function", "tool_name")
_ARGUMENT_KEYS: Final = ("arguments", "parameters", "args", "input")


def find_leaked_calls(text: str, offered: Collection[str] | None) -> list[RawCall]:
    """Calls in markup, or in JSON or Python that names a tool on offer and opens or ends the reply.

    A call whose body cannot be read is marked malformed.
    """
    # A call that the model only considered is no attempt.
    if "<" in text:
        text = text.rpartition("</think>")[2]
        if text.lstrip().startswith("<think>"):
            return []
    if "{" not in text and "<" not in text:
        return _in_python(text, offered) if offered else []
    calls = [_named(text, match) for match in islice(_NAMED.finditer(text), MAX_LEAKS)]
    return (calls or _tagged(text) or (_bare(text, offered) if offered else []))[:MAX_LEAKS]


def _named(text: str, match: re.Match[str]) -> RawCall:
    name, position = match[match.lastgroup or 0], match.end()
    if values := _values(text, position)[0]:
        return RawCall(name, values[0])
    arguments = {}
    while parameter := _PARAMETER.match(text, position):
        arguments[parameter[1]], position = parameter[2], parameter.end()
    return (
        RawCall(name, arguments)
        if _END_OF_PARAMETERS.match(text, position)
        else RawCall(name, malformed=True)
    )


def _tagged(text: str) -> list[RawCall]:
    calls: list[RawCall] = []
    for match in islice(_TAGGED.finditer(text), MAX_LEAKS):
        found = list(_calls(_values(text, match.end())[0]))
        if not found and text[match.end() : match.end() + 50].lstrip().startswith(("{", "[")):
            broken = _BROKEN.match(text, match.end()) or _PYTHON_CALL.match(text, match.end())
            found = [RawCall(broken[1] if broken else "", malformed=True)]
        calls += found
    return calls


def _bare(text: str, offered: Collection[str]) -> list[RawCall]:
    values, end = _values(text, 0)
    if broken := _BROKEN.match(text, end):
        values.append(RawCall(broken[1], malformed=True))
    for opening in () if values else islice(_FENCE.finditer(text), MAX_LEAKS):
        found, end = _values(text, opening.end())
        # A block that prose goes on to explain is an example, not an attempt.
        if text[end:].strip() in ("```", ""):
            values = found
            break
    calls = [call for call in _calls(values) if _is_offered(call.name, offered)]
    return calls or _in_python(text, offered)


def _is_offered(name: str, offered: Collection[str]) -> bool:
    return name in offered or name.strip().removeprefix("functions.") in offered


def _in_python(text: str, offered: Collection[str]) -> list[RawCall]:
    """A reply that is nothing but `[tool(name=value), ...]`, as Llama models write calls."""
    first = text.rstrip().endswith((")", "]")) and _PYTHON_CALL.match(text)
    if not first or first[1] not in offered:
        return []
    try:
        # Escapes are left alone, since Python warns its host about those it does not know.
        if len(text) <= _MAX_CODE and "\\" not in text:
            code = ast.parse(text.strip(), mode="eval").body
            nodes = code.elts if isinstance(code, ast.List | ast.Tuple) else [code]
            return [_python_call(node) for node in nodes[:MAX_LEAKS]]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    return [RawCall(first[1], malformed=True)]


def _python_call(node: ast.expr) -> RawCall:
    if not isinstance(node, ast.Call) or node.args or not all(keyword.arg for keyword in node.keywords):
        raise ValueError("not a call with named arguments")
    arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
    return RawCall(ast.unparse(node.func), json.loads(json.dumps(arguments)))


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
        if isinstance(value, RawCall):
            yield value
        elif isinstance(value, list):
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
