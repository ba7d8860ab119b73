"""Finding the one tool that a garbled name can mean."""

import re
from collections.abc import Collection

_PREFIX = re.compile(
    r"(?:(?:to=)?(?:functions?|tools?|default_api|api|mcp)(?:\.|::?|/|__)|<tool_call>\s*|\[TOOL_CALLS\])+",
    re.IGNORECASE,
)
# A channel token, the call's index as some servers number it, or empty parentheses.
_SUFFIX = re.compile(r"(?:<\|.*|:\d+|\(\))$", re.DOTALL)
_NAMESPACE = re.compile(r"\.|::?|/|__")
_SEPARATORS = re.compile(r"[\s_.\-]+")
_MAX_NAME = 300


def resolve_name(name: str, offered: Collection[str]) -> str | None:
    """
    >>> resolve_name(" functions.get_stock", ["get_stock"]), resolve_name("stock", ["get_stock"])
    ('get_stock', None)
    """
    name = _SUFFIX.sub("", name[:_MAX_NAME].strip()).strip("\"'` \t\n")
    prefix = _PREFIX.match(name)
    bare = name[prefix.end() :] if prefix else name
    if exact := next((known for known in (name, bare) if known in offered), None):
        return exact
    if not bare:
        return None
    matches = [tool for tool in offered if _means(bare, tool)]
    return matches[0] if len(matches) == 1 else None


def _means(name: str, tool: str) -> bool:
    # A streamed name that came whole in every piece is repeated.
    repeated = bool(tool) and name == tool * (len(name) // len(tool))
    # A single underscore marks no namespace: "user" must not become "delete_user".
    return repeated or _spelling(name) in (_spelling(tool), _spelling(_NAMESPACE.split(tool)[-1]))


def _spelling(name: str) -> str:
    return _SEPARATORS.sub("_", name).casefold()
