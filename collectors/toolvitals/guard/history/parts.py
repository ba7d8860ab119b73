"""The calls and results inside a message. Each provider's parts are told apart by their own shape."""

from collections.abc import Callable, Mapping
from typing import Any, Final

from toolvitals.checks.failure_text import reported_failure, text_of
from toolvitals.formats.model import RawCall, RawResult
from toolvitals.tokens import FEEDBACK_MARK

Part = dict[str, Any]

_PART_LISTS: Final = ("tool_calls", "content", "parts")
_SIGNATURES: Final = ("thoughtSignature", "thought_signature", "extra_content", "reasoningContent")
_SIGNED_TYPES: Final = ("thinking", "redacted_thinking", "reasoning")


def plain(value: Any) -> Any:
    """An SDK's object as data that the same SDK takes back."""
    return value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else value


def parts_of(message: Any) -> list[Part]:
    """A message that is itself a call or a result is its only part."""
    message = plain(message)
    if not isinstance(message, Mapping):
        return []
    key = _list_key(message)
    parts = map(plain, message[key]) if key else [message]
    return [dict(part) if isinstance(part, Mapping) else {"text": part} for part in parts]


def with_parts(message: Any, parts: list[Part]) -> list[Any]:
    """What stands in place of the message once it has these parts: nothing, if none is left."""
    message = plain(message)
    key = _list_key(message)
    if not key:
        return parts
    if parts:
        return [{**message, key: parts}]
    rest = {name: value for name, value in message.items() if name != key}
    return [rest] if rest.get("content") else []


def map_parts(message: Any, change: Callable[[int, Part], list[Part]]) -> list[Any]:
    return with_parts(message, [new for at, part in enumerate(parts_of(message)) for new in change(at, part)])


def call_in(part: Part) -> RawCall | None:
    if isinstance(function := part.get("function"), Mapping):
        return RawCall(function.get("name") or "", function.get("arguments") or "", part.get("id") or "")
    if isinstance(custom := part.get("custom"), Mapping):
        return RawCall(custom.get("name") or "", {"input": custom.get("input")}, part.get("id") or "")
    if part.get("type") == "tool_use":
        return RawCall(part.get("name") or "", part.get("input", {}), part.get("id") or "")
    if "call_id" in part and str(part.get("type")).endswith("_call"):
        return RawCall(part.get("name") or "", part.get("arguments", ""), part["call_id"] or "")
    if use := part.get("toolUse"):
        return RawCall(use.get("name") or "", use.get("input", {}), use.get("toolUseId") or "")
    if call := plain(part.get("functionCall") or part.get("function_call")):
        return RawCall(call.get("name") or "", call.get("args") or {}, call.get("id") or "")
    return None


def with_call(part: Part, call: RawCall, arguments_text: str) -> Part:
    """The same part, with whatever else it carries, naming another call."""
    if part.get("type") in ("custom", "custom_tool_call"):
        return part  # Free text, which is always valid.
    if "function" in part:
        return {**part, "id": call.id, "function": {"name": call.name, "arguments": arguments_text}}
    if part.get("type") == "tool_use":
        return {**part, "id": call.id, "name": call.name, "input": call.arguments}
    if "call_id" in part:
        return {**part, "call_id": call.id, "name": call.name, "arguments": arguments_text}
    if "toolUse" in part:
        use = {"toolUseId": call.id, "name": call.name, "input": call.arguments}
        return {**part, "toolUse": {**part["toolUse"], **use}}
    key = "functionCall" if "functionCall" in part else "function_call"
    return {**part, key: {"name": call.name, "args": call.arguments, **({"id": call.id} if call.id else {})}}


def result_in(part: Part) -> RawResult | None:
    if part.get("role") == "tool":
        return RawResult(part.get("content") or "", part.get("tool_call_id") or "")
    if part.get("type") == "tool_result":
        return RawResult(part.get("content") or "", part.get("tool_use_id", ""), "", part.get("is_error"))
    if str(part.get("type")).endswith("_call_output"):
        return RawResult(part.get("output") or "", part.get("call_id") or "")
    if result := part.get("toolResult"):
        blocks = [block.get("json", block.get("text", block)) for block in result.get("content", ())]
        content = blocks[0] if len(blocks) == 1 else blocks
        return RawResult(content, result.get("toolUseId", ""), "", result.get("status") == "error")
    if result := plain(part.get("functionResponse") or part.get("function_response")):
        body = result.get("response") or {}
        content = next(iter(body.values())) if len(body) == 1 and body.keys() <= {"output", "error"} else body
        return RawResult(content, result.get("id") or "", result.get("name") or "", bool(body.get("error")))
    return None


def has_failed(result: RawResult | None) -> bool:
    """It is an error, or the guard's feedback stands in its place."""
    return result is not None and bool(
        result.is_error
        or reported_failure(result.content)
        or text_of(result.content).startswith(FEEDBACK_MARK)
    )


def with_result(part: Part, text: str) -> Part:
    """The same result saying something else. Built-in tools' results have fixed shapes, and stay."""
    if part.get("role") == "tool" or part.get("type") == "tool_result":
        return {**part, "content": text}
    if part.get("type") in ("function_call_output", "custom_tool_call_output"):
        return {**part, "output": text}
    if "toolResult" in part:
        return {**part, "toolResult": {**part["toolResult"], "content": [{"text": text}]}}
    for key in ("functionResponse", "function_response"):
        if result := plain(part.get(key)):
            field = "error" if (result.get("response") or {}).get("error") else "output"
            return {**part, key: {**result, "response": {field: text}}}
    return part


def is_signed(part: Part) -> bool:
    return part.get("type") in _SIGNED_TYPES or any(part.get(key) for key in _SIGNATURES)


def is_from_model(message: Any) -> bool:
    message = plain(message)
    if not isinstance(message, Mapping):
        return False
    if "role" in message:
        return message["role"] in ("assistant", "model")
    kind = message.get("type")
    return isinstance(kind, str) and not kind.endswith(("_output", "_response"))


def user_text(message: Any) -> str:
    """What a user wrote in this message; empty for any other."""
    message = plain(message)
    if isinstance(message, str):
        return message
    if is_from_model(message) or message.get("role", "user") != "user":
        return ""
    if isinstance(message.get("content"), str):
        return str(message["content"])
    return "\n".join(part["text"] for part in parts_of(message) if isinstance(part.get("text"), str))


def _list_key(message: Mapping[str, Any]) -> str:
    if (message.get("role") == "tool" and "parts" not in message) or message.get("type") == "reasoning":
        return ""
    return next((key for key in _PART_LISTS if isinstance(message.get(key), list) and message[key]), "")
