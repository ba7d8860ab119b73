"""The way in: find a format, then read requests, responses and streams with it.

>>> chat = format_of_path("/v1/chat/completions")
>>> call = {"id": "c1", "function": {"name": "get_stock", "arguments": "{}"}}
>>> chat.read_response({"choices": [{"message": {"tool_calls": [call]}}]})[0].calls[0].name
'get_stock'
"""

import re
from dataclasses import dataclass
from typing import Any, Final
from urllib.parse import unquote

from toolvitals.formats import anthropic, bedrock, gemini, gemini_interactions, openai_chat, openai_responses
from toolvitals.formats.base import Dialect, fill_ids
from toolvitals.formats.model import Reply
from toolvitals.formats.parts import has_typed_parts
from toolvitals.formats.request import Request
from toolvitals.formats.sse import SseDecoder
from toolvitals.formats.values import Json, decode, decode_body, obj, require_object, text


class Stream:
    """Reads one streamed response, from raw server-sent events or from decoded ones."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._assembler = dialect.assembler()
        self._sse = SseDecoder()

    def feed(self, chunk: bytes) -> None:
        """Take the next bytes, cut anywhere."""
        self._add_payloads(self._sse.feed(chunk))

    def add(self, event: Any) -> None:
        """Take the next event, as a mapping or an SDK's object."""
        self._assembler.add(require_object(event, "a stream event"))

    def replies(self) -> list[Reply]:
        """Call once the stream has ended, whether or not it was read to its end."""
        self._add_payloads(self._sse.close())
        return _finished(self._assembler.replies(), self._dialect)

    def _add_payloads(self, payloads: list[Any]) -> None:
        for payload in payloads:
            self._assembler.add(obj(payload))


@dataclass(frozen=True, slots=True)
class Format:
    """Bodies may be JSON text or bytes, mappings, or the SDKs' own objects."""

    name: str
    dialect: Dialect

    def read_request(self, body: Any) -> Request:
        return Request(self.dialect, decode_body(body))

    def read_response(self, body: Any) -> list[Reply]:
        """One reply for each choice, the first with the usage; none for an error."""
        body = decode(body) if isinstance(body, bytes | str) else body
        if isinstance(body, list):  # Gemini streams an array unless it is asked for server-sent events.
            stream = self.stream()
            for event in body:
                stream.add(event)
            return stream.replies()
        return _finished(self.dialect.replies(require_object(body, "the response")), self.dialect)

    def stream(self) -> Stream:
        return Stream(self.dialect)


def _finished(replies: list[Reply], dialect: Dialect) -> list[Reply]:
    for reply in replies:
        reply.provider = dialect.provider
        fill_ids(reply)
    return [
        reply
        for reply in replies
        if reply.calls
        or reply.text
        or reply.finish_reason
        or reply.builtin_calls
        or reply.refusal is not None
    ]


OPENAI_CHAT: Final = Format("openai_chat", openai_chat.DIALECT)
OPENAI_RESPONSES: Final = Format("openai_responses", openai_responses.DIALECT)
ANTHROPIC: Final = Format("anthropic_messages", anthropic.DIALECT)
GEMINI: Final = Format("gemini", gemini.DIALECT)
GEMINI_INTERACTIONS: Final = Format("gemini_interactions", gemini_interactions.DIALECT)
BEDROCK: Final = Format("bedrock_converse", bedrock.DIALECT)
FORMATS: Final = {
    each.name: each
    for each in (OPENAI_CHAT, OPENAI_RESPONSES, ANTHROPIC, GEMINI, GEMINI_INTERACTIONS, BEDROCK)
}

_PATHS: Final = (
    (re.compile(r"/chat/completions$"), OPENAI_CHAT),
    (re.compile(r"/responses$"), OPENAI_RESPONSES),
    (re.compile(r"/v1/messages$|/anthropic/models/[^/]+:(?:streamR|r)awPredict$"), ANTHROPIC),
    (re.compile(r":(?:streamG|g)enerateContent$"), GEMINI),
    (re.compile(r"/interactions$"), GEMINI_INTERACTIONS),
    (re.compile(r"/converse(?:-stream)?$"), BEDROCK),
)
_MODEL_IN_PATH = re.compile(r"/models/([^/:]+):|/model/(.+)/converse")


def format_of_path(path: str) -> Format | None:
    """The format of a POST to this URL path; None if it is no call to a model."""
    path = path.partition("?")[0].rstrip("/")
    return next((found for pattern, found in _PATHS if pattern.search(path)), None)


def model_in_path(path: str) -> str:
    """Gemini and Bedrock name the model in the URL, not in the body."""
    match = _MODEL_IN_PATH.search(path)
    return unquote(match[1] or match[2]) if match else ""


def format_of_request(body: Json) -> Format | None:
    """The format of a request or stored conversation, told by its content."""
    if "contents" in body:
        return GEMINI
    if isinstance(messages := body.get("messages"), list):
        for message in messages:
            if found := _format_of_message(obj(message)):
                return found
        if "toolConfig" in body:
            return BEDROCK
        return ANTHROPIC if "system" in body else OPENAI_CHAT
    if "messages" in body:
        return OPENAI_CHAT
    if not isinstance(items := body.get("input"), list | str):
        return None
    if "previous_interaction_id" in body or "generation_config" in body:
        return GEMINI_INTERACTIONS
    kinds = [obj(item).get("type") for item in items] if isinstance(items, list) else []
    is_steps = any(kind in ("user_input", "model_output", "function_result") for kind in kinds)
    return GEMINI_INTERACTIONS if is_steps else OPENAI_RESPONSES


def _format_of_message(message: Json) -> Format | None:
    if "parts" in message:
        return OPENAI_CHAT if has_typed_parts(message) else GEMINI
    if message.get("tool_calls") or message.get("role") == "tool":
        return OPENAI_CHAT
    if "type" in message and openai_responses.is_item(message):
        return OPENAI_RESPONSES
    if isinstance(content := message.get("content"), list):
        for block in map(obj, content):
            if text(block.get("type")).endswith(("tool_use", "tool_result")):
                return ANTHROPIC
            if "toolUse" in block or "toolResult" in block:
                return BEDROCK
    return None


def format_of_response(body: Json) -> Format | None:
    """The format of a response, or of the first event of a stream, told by its content."""
    kind = text(body.get("type"))
    if "choices" in body:
        return OPENAI_CHAT
    if "candidates" in body or "promptFeedback" in body:
        return GEMINI
    if kind == "message_start" or (kind == "message" and "stop_reason" in body):
        return ANTHROPIC
    if (
        kind.startswith("response.")
        or body.get("object") == "response"
        or isinstance(body.get("output"), list)
    ):
        return OPENAI_RESPONSES
    if "message" in obj(body.get("output")) or "messageStart" in body or "contentBlockStart" in body:
        return BEDROCK
    if "event_type" in body and "interaction" in body:
        return GEMINI_INTERACTIONS
    return GEMINI_INTERACTIONS if "steps" in body and "status" in body else None
