"""A tool's definition in each provider's form."""

from typing import Any

from toolvitals.checks.dialects import to_json_schema
from toolvitals.events import ToolDefinition


def parameters_of(tool: ToolDefinition) -> dict[str, Any]:
    schema = to_json_schema(tool.parameters) if isinstance(tool.parameters, dict) else {}
    return {"type": "object", **(schema or {"properties": {}})}


def write_tool(form: str, name: str, description: str, schema: Any, **extra: Any) -> dict[str, Any]:
    about = {"name": name, **({"description": description} if description else {}), **extra}
    match form:
        case "openai":
            return {"type": "function", "function": {**about, "parameters": schema}}
        case "openai_responses":
            return {"type": "function", **about, "parameters": schema}
        case "anthropic":
            return {**about, "input_schema": schema}
        case "gemini":
            return {"function_declarations": [{**about, "parameters_json_schema": schema}]}
        case "bedrock":
            return {"toolSpec": {**about, "inputSchema": {"json": schema}}}
    raise ValueError(f"no provider's form is named {form!r}")
