"""The tools of each request: routed, in the provider's form, with the fleet's hints, and strict if asked."""

from typing import Any

from toolvitals.guard.constraints.strict import accepted_name, strict_tools
from toolvitals.guard.core import Guard
from toolvitals.guard.history.definitions import parameters_of, write_tool
from toolvitals.guard.recovery.forms import Form
from toolvitals.guard.routing.catalogue import Entry, read_catalogue, regrouped


def all_tools(guard: Guard) -> list[Any]:
    entries, nameless = read_catalogue(guard.offer())
    given = {entry.definition.name: entry.given for entry in entries}
    # Tools that were added with the decorator are in no provider's form.
    return nameless + [given.get(tool.name, tool) for tool in guard.toolset.definitions]


def names_sent(guard: Guard, strict: bool) -> dict[str, str]:
    """The name under which strict mode sends each tool."""
    tools = guard.toolset.definitions if strict else ()
    return {tool.name: accepted_name(tool.name) for tool in tools if tool.parameters is not None}


def write_tools(tools: list[Any], guard: Guard, form: Form, strict: bool) -> list[Any]:
    entries, nameless = read_catalogue(tools)
    written = guard.offer([_in_form(entry, form) for entry in entries])
    if not strict:
        return regrouped(nameless + written)
    described = [entry.definition.parameters is not None for entry in entries]
    made = strict_tools([tool for tool, has in zip(written, described, strict=True) if has], form.name)
    stricter = iter(made.tools)
    written = [next(stricter) if has else tool for tool, has in zip(written, described, strict=True)]
    return nameless + written


def _in_form(entry: Entry, form: Form) -> Any:
    tool = entry.definition
    if form.is_own_tool(entry.given):
        return entry.given
    return write_tool(form.name, tool.name, tool.description, parameters_of(tool))
