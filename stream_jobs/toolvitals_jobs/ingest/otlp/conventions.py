"""The attributes of the GenAI conventions, OpenInference and OpenLLMetry, read into a span."""

import ast
import re
from functools import lru_cache
from typing import Any, Final

from toolvitals.checks.arguments import parse_json
from toolvitals.checks.failure_text import text_of
from toolvitals.text import clean, to_json
from toolvitals_jobs.ingest.otlp.spans import Span, SpanCall

Attributes = dict[str, Any]

_REDACTED: Final = "__REDACTED__"
_MAX_REPEATED: Final = 500_000
"""Characters in an offer that is worth remembering."""
_MODEL_OPERATIONS: Final = ("chat", "generate_content", "text_completion")
_CONVERSATION: Final = (
    "gen_ai.conversation.id",
    "session.id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.conversation_id",
    "traceloop.association.properties.thread_id",
)
# In every convention the totals already include cached and reasoning tokens.
_USAGE: Final = {
    "input": ("gen_ai.usage.input_tokens", "llm.token_count.prompt", "gen_ai.usage.prompt_tokens"),
    "output": ("gen_ai.usage.output_tokens", "llm.token_count.completion", "gen_ai.usage.completion_tokens"),
    "cache_read": (
        *(f"gen_ai.usage.cache_read{end}" for end in (".input_tokens", "_input_tokens", "_tokens")),
        "llm.token_count.prompt_details.cache_read",
    ),
    "cache_write": (
        *(
            f"gen_ai.usage.cache_{verb}{end}"
            for verb in ("creation", "write")
            for end in (".input_tokens", "_input_tokens", "_tokens")
        ),
        "llm.token_count.prompt_details.cache_write",
    ),
    "reasoning": (
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "llm.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
    ),
}
_INDEXED: Final = re.compile(
    r"(llm\.(?:input_messages|output_messages|tools|request\.functions)|gen_ai\.(?:prompt|completion))"
    r"\.(\d+)\.(?:message\.)?(?:tool_calls\.(\d+)\.)?(?:tool_call\.)?(?:function\.)?(.+)"
)


def describe(span: Span, name: str, attributes: Attributes) -> Span:
    get = attributes.get
    operation, kind = get("gen_ai.operation.name"), get("openinference.span.kind")
    if operation == "execute_tool" or kind == "TOOL" or get("traceloop.span.kind") == "tool":
        _describe_tool(span, name, attributes)
    elif operation in _MODEL_OPERATIONS or kind == "LLM" or get("llm.request.type") in ("chat", "completion"):
        _describe_model(span, attributes)
    else:
        span.error = None
    span.conversation = first_text(attributes, *_CONVERSATION)
    if span.role != "other":
        span.prompt_version = first_text(attributes, "gen_ai.prompt.version", "llm.prompt_template.version")
    return span


def first_text(attributes: Attributes, *keys: str) -> str:
    for key in keys:
        if (value := attributes.get(key)) and value != _REDACTED:
            return clean(str(value), 200)
    return ""


def _describe_tool(span: Span, name: str, attributes: Attributes) -> None:
    span.role = "tool"
    tool = first_text(attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name")
    call = SpanCall(
        tool or clean(name.removeprefix("execute_tool ").removesuffix(".tool"), 200),
        first_text(attributes, "gen_ai.tool.call.id", "tool.id"),
        _tool_arguments(attributes),
        _content(
            attributes,
            "gen_ai.tool.call.result",
            "output.value",
            "traceloop.entity.output",
            "gcp.vertex.agent.tool_response",
        ),
    )
    span.calls = [call]
    if error_type := first_text(attributes, "error.type"):
        span.error, span.error_type = span.error or "", error_type
    if call.result and '"tool_call_id"' in call.result:
        _unwrap_tool_message(span, call)
    schema = _structure(attributes.get("tool.parameters"))
    # Some instrumentors put the bare properties here, which say nothing of what is required.
    if isinstance(schema, dict) and schema.get("type") == "object":
        span.tools = to_json([{"name": call.name, "parameters": schema}])


def _tool_arguments(attributes: Attributes) -> str | None:
    text = _content(attributes, "gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args")
    if text is not None and "traceloop.span.kind" not in attributes:
        return text
    # The rest record the function's input, not the model's text: what is not an object is unknown.
    value = _structure(text or _content(attributes, "input.value", "traceloop.entity.input"))
    if isinstance(value, dict) and "traceloop.span.kind" in attributes:
        if "input_str" in value or {"inputs", "kwargs"} <= value.keys():
            value = value.get("inputs") or _structure(value.get("input_str"))
        elif value.keys() == {"args", "kwargs"}:
            value = None if value["args"] else value["kwargs"]
    return to_json(value) if isinstance(value, dict) else None


def _unwrap_tool_message(span: Span, call: SpanCall) -> None:
    """LangChain's instrumentors record its ToolMessage, which also says whether the tool failed."""
    message = _structure(call.result)
    for wrapper in ("output", "data", "kwargs"):
        if isinstance(message, dict) and "tool_call_id" not in message and wrapper in message:
            message = message[wrapper]
    if isinstance(message, dict) and {"tool_call_id", "content"} <= message.keys():
        call.id, call.result = call.id or first_text(message, "tool_call_id"), text_of(message["content"])
        if message.get("status") == "error":
            span.error = span.error or call.result


def _describe_model(span: Span, attributes: Attributes) -> None:
    span.role = "model"
    span.model = first_text(attributes, "gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
    span.provider = first_text(
        attributes, "gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system"
    )
    span.fingerprint = first_text(
        attributes, "openai.response.system_fingerprint", "gen_ai.openai.system_fingerprint"
    )
    span.usage = _usage(attributes)
    reasons = _structure(attributes.get("gen_ai.response.finish_reasons"))
    span.finish_reason = (
        clean(str(reasons[0]), 100)
        if isinstance(reasons, list) and reasons
        else first_text(attributes, "llm.finish_reason", "gen_ai.completion.0.finish_reason")
    )
    lists = _indexed_lists(attributes)
    span.tools = _offer(attributes, lists)
    outputs = (
        _messages(attributes, "gen_ai.output.messages")
        or lists.get("llm.output_messages")
        or lists.get("gen_ai.completion")
        or []
    )
    # Several messages are the items of one response; only the GenAI forms list alternative choices.
    for message in outputs if "llm.output_messages" in lists else outputs[:1]:
        span.calls += [
            SpanCall(first_text(call, "name"), first_text(call, "id"), _content(call, "arguments"))
            for call in message.get("calls", {}).values()
        ]
        span.text += _content(message, "content", "contents.0.message_content.text") or ""
        span.finish_reason = span.finish_reason or first_text(message, "finish_reason")
    inputs = (
        _messages(attributes, "gen_ai.input.messages")
        or lists.get("llm.input_messages")
        or lists.get("gen_ai.prompt")
        or []
    )
    _read_input_tail(span, inputs)


def _usage(attributes: Attributes) -> dict[str, int] | None:
    found = {
        name: int(count)
        for name, keys in _USAGE.items()
        if (count := first_text(attributes, *keys).removesuffix(".0")).isdecimal() and int(count) < 2**31
    }
    return found or None


def _offer(attributes: Attributes, lists: dict[str, list[Attributes]]) -> str | None:
    if isinstance(definitions := _structure(attributes.get("gen_ai.tool.definitions")), list):
        return to_json(definitions)
    schemas = tuple(tool.get("tool.json_schema") for tool in lists.get("llm.tools", ()))
    if schemas:
        is_text = all(
            isinstance(schema, str) and len(schema) < _MAX_REPEATED // len(schemas) for schema in schemas
        )
        return (_repeated_schemas if is_text else _schemas)(schemas)
    tools = [
        {**tool, "parameters": _structure(tool.get("parameters") or tool.get("input_schema"))}
        for tool in lists.get("llm.request.functions", ())
    ]
    return to_json(tools) if tools else None


def _schemas(schemas: tuple[Any, ...]) -> str | None:
    tools = list(map(_structure, schemas))
    # With one definition unreadable the offer is unknown: a call to that tool would pass for invented.
    return to_json(tools) if all(tools) else None


# Every model span repeats its offer. Those that wait for their trace also share one copy in this way.
_repeated_schemas = lru_cache(32)(_schemas)


def _read_input_tail(span: Span, messages: list[Attributes]) -> None:
    """Only what follows the model's last message is new; the rest is resent history."""
    for message in reversed(messages):
        if message.get("role") in ("assistant", "model"):
            break
        if call_id := first_text(message, "tool_call_id"):
            span.results.insert(0, SpanCall(id=call_id, result=_content(message, "content")))
        elif message.get("role") == "user":
            span.after_user = True


def _indexed_lists(attributes: Attributes) -> dict[str, list[Attributes]]:
    """Lists that were flattened into attributes such as `llm.output_messages.0.message.role`."""
    lists: dict[str, dict[int, Attributes]] = {}
    for key, value in attributes.items():
        if match := _INDEXED.match(key):
            name, index, call, field = match.groups()
            item = lists.setdefault(name, {}).setdefault(int(index), {})
            (item if call is None else item.setdefault("calls", {}).setdefault(call, {}))[field] = value
    return {name: [items[index] for index in sorted(items)] for name, items in lists.items()}


def _messages(attributes: Attributes, key: str) -> list[Attributes]:
    """GenAI messages, with their parts, in the shape of the flattened ones."""
    found = _structure(attributes.get(key))
    messages: list[Attributes] = []
    for message in found if isinstance(found, list) else ():
        parts = message.get("parts") or ()
        results = [part for part in parts if part.get("type") == "tool_call_response"]
        messages += [
            {"tool_call_id": r.get("id"), "content": r.get("response", r.get("result"))} for r in results
        ]
        if len(parts) > len(results) or not parts:
            calls = dict(enumerate(part for part in parts if part.get("type") == "tool_call"))
            text = "".join(str(part.get("content", "")) for part in parts if part.get("type") == "text")
            messages.append({**message, "content": text, "calls": calls})
    return messages


def _content(attributes: Attributes, *keys: str) -> str | None:
    for key in keys:
        if (value := attributes.get(key)) is not None and value != _REDACTED:
            return clean(value, len(value)) if isinstance(value, str) else to_json(value)
    return None


def _structure(value: Any) -> Any:
    """An attribute that may be a structure, JSON, or the text of a Python dict. None if it is unreadable."""
    if not isinstance(value, str):
        return value
    try:
        return parse_json(value)
    except ValueError:
        if not value.startswith("{'") or len(value) > 100_000:
            return None
    try:
        return ast.literal_eval(value)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
