"""How each provider's requests and messages are written. `toolvitals.formats` reads them."""

from collections.abc import Mapping
from typing import Any, ClassVar, Final

from toolvitals.formats import providers
from toolvitals.formats.model import RawCall
from toolvitals.guard.history.parts import Part, plain


class Form:
    """OpenAI Chat Completions; the other forms say where they differ."""

    name = "openai"
    reader = providers.OPENAI_CHAT
    blank_call: ClassVar[Part] = {"type": "function", "function": {}}
    tool_keys: ClassVar[tuple[str, ...]] = ("function", "custom")

    def request(self, model: str, messages: list[Any], tools: list[Any], options: Part) -> Part:
        return {**options, "model": model, "messages": messages, **({"tools": tools} if tools else {})}

    def unforced(self, options: Part) -> Part:
        """The same options, leaving the model free to answer without a call."""
        choice = options.get("tool_choice")
        kind = choice.get("type") if isinstance(choice, Mapping) else choice
        forced = kind in ("required", "function", "custom", "any", "tool")
        return _without(options, "tool_choice") if forced else options

    def is_own_tool(self, tool: Any) -> bool:
        return isinstance(tool, Mapping) and any(key in tool for key in self.tool_keys)

    def reply_in(self, response: Part) -> list[Any]:
        """The model's turn, as it goes back into the history."""
        message = response["choices"][0]["message"]
        # Servers add fields that they refuse on the way back in, and pad with empty ones.
        dropped = ("annotations", "function_call", "parsed")
        kept = {key: value for key, value in message.items() if value and key not in dropped}
        return [{"role": "assistant", "content": None, **kept}]

    def calling(self, calls: list[Part], reasoning: list[Part]) -> list[Any]:
        return [{"role": "assistant", "content": None, "tool_calls": calls}]

    def text(self, text: str, *, from_model: bool = False) -> Any:
        return {"role": "assistant" if from_model else "user", "content": text}

    def result(self, call: RawCall, part: Part, text: str, failed: bool) -> Part:
        return {"role": "tool", "tool_call_id": call.id, "content": text}

    def answering(self, results: list[Part]) -> list[Any]:
        return results


class _Responses(Form):
    name = "openai_responses"
    reader = providers.OPENAI_RESPONSES
    blank_call: ClassVar[Part] = {"type": "function_call", "call_id": ""}

    def request(self, model: str, messages: list[Any], tools: list[Any], options: Part) -> Part:
        return {**options, "model": model, "input": messages, "tools": tools}

    def is_own_tool(self, tool: Any) -> bool:
        return isinstance(tool, Mapping) and "type" in tool and "name" in tool and "input_schema" not in tool

    def reply_in(self, response: Part) -> list[Any]:
        return list(response.get("output") or ())

    def calling(self, calls: list[Part], reasoning: list[Part]) -> list[Any]:
        return calls

    def result(self, call: RawCall, part: Part, text: str, failed: bool) -> Part:
        return {"type": f"{part['type']}_output", "call_id": call.id, "output": text}


class _Anthropic(Form):
    name = "anthropic"
    reader = providers.ANTHROPIC
    blank_call: ClassVar[Part] = {"type": "tool_use"}

    def is_own_tool(self, tool: Any) -> bool:
        built_in = isinstance(tool, Mapping) and tool.get("type") not in (None, "function")
        return built_in or (isinstance(tool, Mapping) and "input_schema" in tool)

    def reply_in(self, response: Part) -> list[Any]:
        # A blank text block is refused on the way back in.
        blocks = response.get("content") or ()
        return self.calling([block for block in blocks if "text" not in block or block["text"].strip()], [])

    def calling(self, calls: list[Part], reasoning: list[Part]) -> list[Any]:
        return [{"role": "assistant", "content": reasoning + calls}] if calls else []

    def result(self, call: RawCall, part: Part, text: str, failed: bool) -> Part:
        return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}

    def answering(self, results: list[Part]) -> list[Any]:
        return [{"role": "user", "content": results}]


class _Bedrock(_Anthropic):
    name = "bedrock"
    reader = providers.BEDROCK
    blank_call: ClassVar[Part] = {"toolUse": {}}

    def request(self, model: str, messages: list[Any], tools: list[Any], options: Part) -> Part:
        config = {"toolConfig": {**options.get("toolConfig", {}), "tools": tools}} if tools else {}
        return {**options, "modelId": model, "messages": messages, **config}

    def unforced(self, options: Part) -> Part:
        return {**options, "toolConfig": _without(options.get("toolConfig", {}), "toolChoice")}

    def is_own_tool(self, tool: Any) -> bool:
        return isinstance(tool, Mapping) and "toolSpec" in tool

    def reply_in(self, response: Part) -> list[Any]:
        return super().reply_in(response["output"]["message"])

    def text(self, text: str, *, from_model: bool = False) -> Any:
        return {**super().text(text, from_model=from_model), "content": [{"text": text}]}

    def result(self, call: RawCall, part: Part, text: str, failed: bool) -> Part:
        # Blank text is refused, and only some models take `status`.
        result = {"toolUseId": call.id, "content": [{"text": text if text.strip() else "(no output)"}]}
        return {"toolResult": {**result, "status": "error"} if failed else result}


class _Gemini(Form):
    name = "gemini"
    reader = providers.GEMINI
    blank_call: ClassVar[Part] = {"function_call": {}}
    tool_keys = ("functionDeclarations", "function_declarations")

    def request(self, model: str, messages: list[Any], tools: list[Any], options: Part) -> Part:
        config = {**plain(options.get("config") or {}), "tools": tools}
        return {**options, "model": model, "contents": messages, "config": config}

    def unforced(self, options: Part) -> Part:
        config = plain(options.get("config") or {})
        about_tools = plain(config.get("tool_config") or {})
        if plain(about_tools.get("function_calling_config") or {}).get("mode") not in ("ANY", "any"):
            return options
        return {
            **options,
            "config": {**config, "tool_config": _without(about_tools, "function_calling_config")},
        }

    def reply_in(self, response: Part) -> list[Any]:
        content = (response.get("candidates") or [{}])[0].get("content") or {}
        return self.calling(content.get("parts") or [], [])

    def calling(self, calls: list[Part], reasoning: list[Part]) -> list[Any]:
        return [{"role": "model", "parts": calls}] if calls else []

    def text(self, text: str, *, from_model: bool = False) -> Any:
        return {"role": "model" if from_model else "user", "parts": [{"text": text}]}

    def result(self, call: RawCall, part: Part, text: str, failed: bool) -> Part:
        result = {"name": call.name, "response": {"error" if failed else "output": text}}
        key = "functionResponse" if "functionCall" in part else "function_response"
        return {key: {**result, "id": call.id} if call.id else result}

    def answering(self, results: list[Part]) -> list[Any]:
        return [{"role": "user", "parts": results}]


def _without(options: Part, key: str) -> Part:
    return {name: value for name, value in options.items() if name != key}


FORMS: Final = {form.name: form for form in (Form(), _Responses(), _Anthropic(), _Bedrock(), _Gemini())}
