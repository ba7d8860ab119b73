"""Nearly every call is faultless. This says so at the least cost, and leaves all else to the full checks."""

from collections.abc import Callable
from typing import Any

import msgspec

from toolvitals.checks.arguments import MAX_NESTING, read_arguments
from toolvitals.checks.schema import Schema
from toolvitals.checks.toolset import Tool
from toolvitals.guard.repair.values import whole_numbers

Shortcut = Callable[[Any], dict[str, Any] | None]
"""From arguments as sent to those to run with, or None if they need a closer look."""


def _fraction(text: str) -> float:
    if not (number := float(text)) % 1 > 0:
        raise ValueError("whole or infinite, so it depends on the schema")
    return number


_decode = msgspec.json.Decoder(dict[str, Any], float_hook=_fraction).decode


def shortcut(tool: Tool) -> Shortcut:
    schema, rules = tool.schema, tool.rules
    if not isinstance(schema, Schema) or rules is None:
        return lambda _: None
    is_valid, is_usual = schema.is_valid, rules.is_usual()
    too_short_to_nest = 2 * MAX_NESTING

    def read(sent: Any) -> Any:
        arguments = read_arguments(sent)
        return whole_numbers(arguments, schema) if type(arguments) is dict else None

    def faultless(sent: Any) -> dict[str, Any] | None:
        arguments: dict[str, Any] | None
        try:
            arguments = _decode(sent) if type(sent) is str and len(sent) <= too_short_to_nest else read(sent)
        except ValueError:
            arguments = read(sent)
        try:
            fine = arguments is not None and is_valid(arguments) and is_usual(arguments)
        except ValueError:
            return None
        return arguments if fine else None

    return faultless
