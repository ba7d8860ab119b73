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
_decode_prefix = json.JSONDecoder(strict=False).raw_decode
_TAGGED = re.compile(r"<tool_call>|<function[_-]call>|<\|python_tag\|>|\[TOOL_CALLS\]")
_NAMED = re.compile(
    r"to=functions\.(?P<harmony>[\w.\-]+)(?:[^{]{0,80}<\|message\|>|\s+(?:json|code)\s*(?=\{))"
    r"|<function=(?P<llama>[\w.\-]+)(?:>|\s*(?=\{))|<(?:｜DSML｜)?invoke name=\"(?P<xml>[\w.\-]+)\">"
    r"|\[TOOL_CALLS\](?P<mistral>[\w.\-]+)(?:(?:\[CALL_ID\]\w+)?\[ARGS\]|(?=\{))"
    r"|<tool_call>(?P<glm>\w[\w.\-]*)\s*(?=<arg_key>|\{|</tool_call>)"
    r"|<\|tool_call_begin\|>\s*(?:functions\.)?(?P<kimi>[\w.\-]+):\d+\s*<\|tool_call_argument_begin\|>"
    r"|<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?(?P<deepseek>[\w.\-]+)(?:<｜tool▁sep｜>|\s*```json)"
)
# A value whose closing tag is missing must not swallow the next parameter.
_PARAMETER = re.compile(
    r'\s*<(?:(?:｜DSML｜)?parameter(?:=| name=")|arg_key>)([\w.\-]+)(?:"[^<>]*|</arg_key>\s*<arg_value)?>\n?'
    r"((?:(?!<(?:｜DSML｜)?parameter[= ]|<arg_key>).)*?)\n?</(?:(?:｜DSML｜)?parameter|arg_value)>",
    re.DOTALL,
)
_END_OF_PARAMETERS = re.compile(r"\s*</(?:function|(?:｜DSML｜)?invoke|tool_call)>")
_WRAPPER: Final = r"```(?:json|tool_call|tool_code)?|<[^<>\s]{1,30}>"
_OPENING = re.compile(
    rf"(?:{_WRAPPER}|functools)\s*(?=[{{\[])|(?:[\n.!。！：]|(?<!\"):) ?(?=\[?\{{\s*\"(?:name|type)\")"
)
_WRAPPING = re.compile(rf"(?:[\s;,]|{_WRAPPER})*+")
_LABELLED = re.compile(r"(?:Action|✿FUNCTION✿): *([\w.\-]+)\s+(?:Action Input|✿ARGS✿):")
_CODE = re.compile(r"(?:<\|(?:python_tag|python_start|tool_call_start)\|>|```tool_code)")
_END_OF_CODE = re.compile(r"(?:```|<\|\w{1,20}\|>){1,3}\Z")
_ODD_ESCAPE = re.compile(r"""\\[^\\nrtu'"]""")
_BROKEN = re.compile(r"""\s*\[?\s*\{\s*["']name["']\s*:\s*["']([^"'\n]+)["']\s*,\s*["'](?:argum|param)""")
_PYTHON_CALL = re.compile(r"\s*+\[?\s*+(?:print\()?(?:default_api\.)?([\w.]+?)(?:\.call)?\(\s*(?:\w+ ?=|\))")
_SEPARATOR = re.compile(r"[\s;,]*")
_NAME_KEYS: Final = ("name", "tool", "function", "tool_name", "action")
_ARGUMENT_KEYS: Final = ("arguments", "parameters", "args", "input", "action_input")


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
    if "`" in text and _is_quoted(text):
        return []
    calls = [_named(text, match) for match in islice(_NAMED.finditer(text), MAX_LEAKS)]
    calls = calls or (_in_python(text, offered) if offered else []) or _tagged(text)
    return (calls or (_bare(text, offered) if offered else []))[:MAX_LEAKS]


def _is_quoted(text: str) -> bool:
    """Markup in backticks that prose goes on to explain is an example."""
    markup = _TAGGED.search(text) or _NAMED.search(text)
    if not markup or text.count("`", 0, markup.start()) % 2 == 0:
        return False
    _, backtick, after = text[markup.end() :].rpartition("`")
    return bool(backtick and after.strip()) and not (_TAGGED.search(after) or _NAMED.search(after))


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
        values = _values(text, match.end())[0]
        found = list(_calls(values))
        if len(values) == 1 and isinstance(values[0], dict) and list(values[0]) == ["name"]:
            found = [RawCall(str(values[0]["name"]), {})]
        if not found and text[match.end() : match.end() + 50].lstrip().startswith(("{", "[")):
            broken = _BROKEN.match(text, match.end()) or _PYTHON_CALL.match(text, match.end())
            found = [RawCall(broken[1] if broken else "", malformed=True)]
        calls += found
    return calls


def _bare(text: str, offered: Collection[str]) -> list[RawCall]:
    values, end = _values(text, 0)
    if broken := _BROKEN.match(text, end):
        values.append(RawCall(broken[1], malformed=True))
    for opening in () if values else islice(_OPENING.finditer(text), MAX_LEAKS):
        found, end = _values(text, opening.end(), _WRAPPING)
        # A block that prose goes on to explain is an example, not an attempt.
        if end == len(text):
            values = found
            break
    for label in () if values else islice(_LABELLED.finditer(text), 1):
        found, end = _values(text, label.end(), _WRAPPING)
        values = [RawCall(label[1], value) for value in found if end == len(text)]
    return [call for call in _calls(values) if _is_offered(call.name, offered)]


def _is_offered(name: str, offered: Collection[str]) -> bool:
    return name in offered or name.strip().removeprefix("functions.") in offered


def _in_python(text: str, offered: Collection[str]) -> list[RawCall]:
    """A reply that is nothing but `[tool(name=value), ...]`, as Llama writes, or ends in marked code."""
    if ("<|" in text or "```" in text) and (marked := _CODE.search(text)):
        text = text[marked.end() :]
    first = _PYTHON_CALL.match(text)
    if not first or first[1] not in offered:
        return []
    text = _END_OF_CODE.sub("", text.strip()).strip()
    if not text.endswith((")", "]")) and (text[0] != "[" or "]" in text):
        return []
    try:
        # Python warns its host about escapes that it does not know.
        if len(text) <= _MAX_CODE and not _ODD_ESCAPE.search(text.replace("\\\\", "")):
            code = ast.parse(text, mode="eval").body
            nodes = code.elts if isinstance(code, ast.List | ast.Tuple) else [code]
            return [_python_call(node) for node in nodes[:MAX_LEAKS]]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    return [RawCall(first[1], malformed=True)]


def _python_call(node: ast.expr) -> RawCall:
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "print" and len(node.args) == 1:
        node = node.args[0]
    if not isinstance(node, ast.Call) or node.args or not all(keyword.arg for keyword in node.keywords):
        raise ValueError("not a call with named arguments")
    arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
    name = ast.unparse(node.func).removeprefix("default_api.").removesuffix(".call")
    return RawCall(name, json.loads(json.dumps(arguments)))


def _values(text: str, position: int, between: re.Pattern[str] = _SEPARATOR) -> tuple[list[Any], int]:
    values: list[Any] = []
    while len(values) < MAX_LEAKS:
        gap = between.match(text, position)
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
