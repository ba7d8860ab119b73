"""The OpenAI Responses API."""

from typing import Any, Final

import msgspec

from toolvitals.formats.base import Dialect, Envelope, merge
from toolvitals.formats.model import (
    UNKNOWN,
    Entry,
    RawCall,
    RawResult,
    Reply,
    SystemMessage,
    ToolChange,
    UserMessage,
)
from toolvitals.formats.openai_chat import requires_call
from toolvitals.formats.usage import read_usage
from toolvitals.formats.values import (
    Json,
    blocks,
    decoded,
    error_flag,
    identifier,
    joined_text,
    obj,
    objects,
    require_list,
    text,
)

_ADDS_TOOLS: Final = ("additional_tools", "tool_search_output")
_FINAL_EVENTS: Final = ("response.completed", "response.incomplete", "response.failed")


def is_item(record: Json) -> bool:
    """Whether this is an item that only a history of this API holds."""
    kind = text(record.get("type"))
    is_call = kind.endswith(("_call", "_call_output")) and kind != "tool_call"
    return is_call or kind in ("reasoning", "mcp_list_tools", *_ADDS_TOOLS)


def _envelope(body: Json) -> Envelope:
    given = body.get("input", body.get("messages"))
    items = [{"role": "user", "content": given}] if isinstance(given, str) else objects(given, "input")
    conversation = body.get("conversation")
    stored = text(obj(conversation).get("id", conversation))
    previous = text(body.get("previous_response_id"))
    return Envelope(
        items,
        tools=body.get("tools"),
        system=body.get("instructions"),
        tool_required=requires_call(body.get("tool_choice")),
        previous_id=previous or stored,
        changes=[ToolChange(_tools(item)) for item in items if item.get("type") in _ADDS_TOOLS],
        # A stored prompt brings its own tools, and a stored history those that a search loaded in it.
        more_tools=bool(body.get("prompt")) or (bool(previous or stored) and _searches(body.get("tools"))),
    )


def _searches(tools: Any) -> bool:
    if isinstance(tools, msgspec.Raw):
        return b'"tool_search"' in bytes(tools)
    return isinstance(tools, list) and any(obj(tool).get("type") == "tool_search" for tool in tools)


def _tools(item: Json) -> list[Any]:
    return require_list(decoded(item.get("tools")), "tools")


def _entries(item: Json) -> list[Entry]:
    kind, role = text(item.get("type")), item.get("role")
    if kind in ("function_call_output", "custom_tool_call_output"):
        call_id = identifier(item.get("call_id"))
        return [RawResult(item.get("output", UNKNOWN), call_id, is_error=error_flag(item))]
    if kind in _ADDS_TOOLS:
        return [ToolChange(_tools(item))]
    if role in ("system", "developer"):
        return [SystemMessage(joined_text(item.get("content")))]
    if role == "user":
        return [UserMessage(joined_text(item.get("content")))]
    part = _part(item)
    return [part] if part else []


def _part(item: Json) -> Reply | None:
    """What one output item adds to its turn."""
    kind = text(item.get("type"))
    if kind in ("function_call", "custom_tool_call"):
        # A custom tool takes free text, which no JSON rule applies to.
        arguments = (
            item.get("arguments", UNKNOWN) if kind == "function_call" else {"input": item.get("input")}
        )
        call = RawCall(
            text(item.get("name")),
            "" if arguments is None else arguments,
            identifier(item.get("call_id") or item.get("id")),
            programmatic=obj(item.get("caller")).get("type") == "program",
            namespace=text(item.get("namespace")),
        )
        return Reply([call])
    if kind == "message" or (not kind and "content" in item):
        content = blocks(item.get("content"))
        refusals = (text(block.get("refusal")) for block in content if block.get("type") == "refusal")
        return Reply(text=joined_text(content), refusal=next(refusals, None))
    if kind in _ADDS_TOOLS:
        return Reply(added_tools=list(_tools(item)))
    if kind.endswith("_call") or kind in ("program", "mcp_approval_request"):
        return Reply(builtin_calls=1)
    return None


def _replies(body: Json) -> list[Reply]:
    status = text(body.get("status"))
    reason = text(obj(body.get("incomplete_details")).get("reason"))
    reply = Reply(id=text(body.get("id")), model=text(body.get("model")), usage=read_usage(body.get("usage")))
    for item in objects(body.get("output"), "output"):
        if part := _part(item):
            merge(reply, part)
    # A background response is polled until it is done, and counts only then.
    if status in ("queued", "in_progress"):
        return []
    reply.finish_reason = reason or ("" if status == "failed" and not body.get("output") else status)
    if reason == "content_filter":
        reply.refusal = reply.refusal or ""
    return [reply]


class _Assembler:
    """The last event repeats everything. Items and pieces matter when a stream ends before it."""

    def __init__(self) -> None:
        self._response: Json = {}
        self._finished = False
        self._items: dict[str, Json] = {}
        self._pieces: dict[str, list[str]] = {}

    def add(self, event: Json) -> None:
        kind, item = event.get("type"), obj(event.get("item"))
        key = identifier(event.get("output_index", event.get("item_id", item.get("id"))))
        if kind in ("response.function_call_arguments.delta", "response.output_text.delta"):
            self._pieces.setdefault(key, []).append(text(event.get("delta")))
        elif kind == "response.function_call_arguments.done":
            self._pieces[key] = [text(event.get("arguments"))]
        elif kind in ("response.output_item.added", "response.output_item.done"):
            begun = kind == "response.output_item.added" and not item.get("arguments")
            self._items[key] = {**item, "arguments": UNKNOWN} if begun else item
            if item.get("arguments") or item.get("content"):
                self._pieces.pop(key, None)
        elif isinstance(event.get("response"), dict):
            self._response, self._finished = event["response"], kind in _FINAL_EVENTS

    def replies(self) -> list[Reply]:
        response = self._response if self._finished else {**self._response, "status": "", "output": None}
        items = [
            {**item, "arguments": pieces, "content": pieces}
            if (pieces := "".join(self._pieces.get(key, ())))
            else item
            for key, item in self._items.items()
        ]
        return _replies({**response, "output": response.get("output") or items})


DIALECT: Final = Dialect("openai", _envelope, _entries, _replies, _Assembler)
