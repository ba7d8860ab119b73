"""Amazon Bedrock's Converse API. Stream events are taken decoded, as boto3 yields them."""

from typing import Any, Final

from toolvitals.formats.base import Dialect, Envelope, StreamedCall, mark_malformed
from toolvitals.formats.model import UNKNOWN, Entry, RawCall, RawResult, Reply, UserMessage
from toolvitals.formats.usage import read_usage
from toolvitals.formats.values import (
    Json,
    blocks,
    error_flag,
    identifier,
    joined_text,
    obj,
    require_list,
    text,
)

_REFUSALS: Final = ("guardrail_intervened", "content_filtered", "refusal")


def _envelope(body: Json) -> Envelope:
    config = obj(body.get("toolConfig"))
    return Envelope(
        require_list(body.get("messages"), "messages"),
        tools=config.get("tools", body.get("tools")),
        system=body.get("system"),
        tool_required=not obj(config.get("toolChoice")).keys().isdisjoint(("any", "tool")),
    )


def _entries(message: Json) -> list[Entry]:
    if message.get("role") == "assistant":
        return [_reply(message, message)]
    content = blocks(message.get("content"))
    entries: list[Entry] = [_result(obj(block["toolResult"])) for block in content if "toolResult" in block]
    said = [block for block in content if "toolResult" not in block and "cachePoint" not in block]
    return [*entries, UserMessage(joined_text(said))] if said else entries


def _result(result: Json) -> RawResult:
    content: Any = result.get("content", UNKNOWN)
    if isinstance(content, list) and len(content) == 1:
        content = obj(content[0]).get("json", content)
    return RawResult(content, identifier(result.get("toolUseId")), is_error=error_flag(result))


def _reply(message: Json, details: Json) -> Reply:
    reply = Reply(finish_reason=text(details.get("stopReason")), usage=read_usage(details.get("usage")))
    for block in blocks(message.get("content")):
        reply.text += text(block.get("text"))
        if use := obj(block.get("toolUse")):
            if use.get("type") == "server_tool_use":
                reply.builtin_calls += 1
            else:
                reply.calls.append(_call(use, use.get("input", UNKNOWN)))
    if reply.finish_reason in _REFUSALS:
        reply.refusal = ""
    elif reply.finish_reason == "malformed_tool_use":
        mark_malformed(reply)
    return reply


def _call(use: Json, arguments: Any) -> RawCall:
    return RawCall(text(use.get("name")), arguments, identifier(use.get("toolUseId")))


def _replies(body: Json) -> list[Reply]:
    return [_reply(obj(obj(body.get("output")).get("message")), body)]


class _Assembler:
    def __init__(self) -> None:
        self._details: Json = {}
        self._text: list[str] = []
        self._uses: dict[str, tuple[Json, StreamedCall]] = {}

    def add(self, event: Json) -> None:
        for kind, value in event.items():
            payload = obj(value)
            index, delta = identifier(payload.get("contentBlockIndex")), obj(payload.get("delta"))
            if kind in ("messageStop", "metadata"):
                self._details |= payload
            elif use := obj(obj(payload.get("start")).get("toolUse")):
                self._uses[index] = use, StreamedCall(_call(use, ""))
            elif index in self._uses:
                call = self._uses[index][1]
                call.pieces.append(text(obj(delta.get("toolUse")).get("input")))
                call.closed = kind == "contentBlockStop"
            else:
                self._text.append(text(delta.get("text")))

    def replies(self) -> list[Reply]:
        finished = "stopReason" in self._details
        uses = [
            {"toolUse": {**use, "input": call.assembled(finished).arguments}}
            for use, call in self._uses.values()
        ]
        return [_reply({"content": ["".join(self._text), *uses]}, self._details)]


DIALECT: Final = Dialect("bedrock", _envelope, _entries, _replies, _Assembler)
