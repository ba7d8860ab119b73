"""Users' own meaning rules, and the validators of their pydantic models."""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from toolvitals.checks.schema import MAX_FINDINGS, format_path
from toolvitals.findings import IMPLAUSIBLE_VALUE, SCHEMA_VIOLATION, Finding
from toolvitals.text import clean, to_json


@dataclass(frozen=True, slots=True)
class Rule:
    """`test` gets arguments that fit the schema, and says whether they are plausible.

    The rule applies to every tool unless it names one and, if it names a parameter, only where that is given.
    """

    name: str
    test: Callable[[dict[str, Any]], object]
    message: str
    """What is expected. The model reads it."""
    _: KW_ONLY
    tool: str | None = None
    parameter: str = ""

    @classmethod
    def matches(cls, parameter: str, pattern: str, *, tool: str | None = None) -> "Rule":
        """An id format: the whole value must match."""
        match = re.compile(pattern).fullmatch
        message = f"expected text matching {pattern}"
        return cls("id_format", lambda a: match(str(a[parameter])), message, tool=tool, parameter=parameter)

    @classmethod
    def between(cls, parameter: str, low: Any, high: Any, *, tool: str | None = None) -> "Rule":
        """A range of numbers, or of ISO dates as text. Both ends are included."""
        message = f"expected {low} to {high}"
        return cls("range", lambda a: low <= a[parameter] <= high, message, tool=tool, parameter=parameter)

    def check(self, tool: str, arguments: dict[str, Any]) -> Finding | None:
        if self.tool not in (None, tool) or (self.parameter and arguments.get(self.parameter) is None):
            return None
        message = self.message
        try:
            if self.test(arguments):
                return None
        except Exception as error:
            # A rule that cannot be worked out has not been met.
            message += f" (the rule raised {type(error).__name__})"
        got = clean(to_json(arguments[self.parameter]), 1_000) if self.parameter else ""
        return Finding(
            kind=IMPLAUSIBLE_VALUE, path=self.parameter, keyword=self.name, message=message, got=got
        )


def models_in(tools: Any) -> dict[str, type[BaseModel]]:
    """The pydantic models among tool definitions, by tool."""
    if isinstance(tools, Mapping):
        pairs = list(tools.items())
    else:
        entries = tools if isinstance(tools, list | tuple) else [tools]
        pairs = [_named_schema(entry) for entry in entries]
    return {name: model for name, model in pairs if isinstance(model, type) and issubclass(model, BaseModel)}


def check_model(model: type[BaseModel], arguments: dict[str, Any]) -> list[Finding]:
    """What the model's own validators refuse, which its JSON Schema cannot say."""
    try:
        model.model_validate_json(to_json(arguments))
    except ValidationError as refusal:
        return [
            Finding(
                kind=SCHEMA_VIOLATION,
                path=format_path(error["loc"]),
                keyword="validator",
                message="was refused by the tool's validator",
                got=clean(error["msg"], 1_000),
            )
            for error in refusal.errors()[:MAX_FINDINGS]
        ]
    return []


def _named_schema(entry: Any) -> tuple[Any, Any]:
    if not isinstance(entry, Mapping):
        return getattr(entry, "__name__", ""), entry
    entry = entry.get("function", entry)
    return entry.get("name"), entry.get("parameters") or entry.get("input_schema")
