"""A tool's definition, read from a function's signature."""

import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final, get_type_hints

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from toolvitals.events import ToolDefinition

# What frameworks pass to a tool besides the model's arguments.
_INJECTED: Final = re.compile(
    r"(?:<class ')?(?:(?:\w+\.)*(?:RunContext|RunContextWrapper|ToolContext|ToolRuntime|RunnableConfig)"
    r"|(?:(?:mcp|fastmcp)\.(?:\w+\.)*)?Context)\b|.*\bInjected[A-Z]"
)


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # Some built-in functions have none.
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]


def hidden_names(parameters: list[inspect.Parameter]) -> frozenset[str]:
    return frozenset(
        parameter.name
        for position, parameter in enumerate(parameters)
        if (position == 0 and parameter.name in ("self", "cls")) or _INJECTED.match(str(parameter.annotation))
    )


def definition_of(function: Callable[..., Any], name: str) -> ToolDefinition:
    parameters = parameters_of(function)
    hidden = hidden_names(parameters)
    visible = [p for p in parameters if p.name not in hidden and p.kind is not p.VAR_KEYWORD]
    shared: dict[str, Any] = {}
    properties = {}
    for parameter in visible:
        schema = properties[parameter.name] = _schema_of(parameter, function)
        shared |= schema.pop("$defs", {})
    required = [p.name for p in visible if _is_required(p)]
    return ToolDefinition(
        name=name,
        description=inspect.cleandoc(function.__doc__ or ""),
        parameters={"type": "object", "properties": properties, "required": required}
        | ({"$defs": shared} if shared else {}),
    )


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL


def _schema_of(parameter: inspect.Parameter, function: Callable[..., Any]) -> dict[str, Any]:
    """A type that cannot be resolved, or has no JSON form, allows anything."""
    if parameter.annotation is parameter.empty or parameter.kind is parameter.VAR_POSITIONAL:
        return {}
    with suppress(Exception):
        holder = type("Holder", (), {"__annotations__": {"hint": parameter.annotation}})
        names = getattr(inspect.unwrap(function), "__globals__", {})
        hint = get_type_hints(holder, names, {}, include_extras=True)["hint"]
        if parameter.default is None:
            hint = hint | None
        return TypeAdapter(hint).json_schema(schema_generator=_Lenient)
    return {}


class _Lenient(GenerateJsonSchema):
    """A datetime without a zone is a good `datetime`, though not a good RFC 3339 time."""

    def datetime_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "string"}

    def time_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "string"}

    def default_schema(self, schema: Any) -> dict[str, Any]:
        # Defaults are no part of a check, and may be secrets.
        return self.generate_inner(schema["schema"])
