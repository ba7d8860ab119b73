"""The corpus's calls, and an independent judge of their validity."""

import json
from functools import cache

import jsonschema


def calls_in(record):
    """Name, argument text and schema (None for an unknown tool) of each call in a conversation."""
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") for tool in record["tools"]}
    for message in record["messages"]:
        for call in message.get("tool_calls") or ():
            yield (
                call["function"]["name"],
                call["function"]["arguments"],
                schemas.get(call["function"]["name"]),
            )


def oracle(schema):
    return _oracle(json.dumps(schema))


def is_valid(schema, value=None, *, text=None):
    try:
        return oracle(schema).is_valid(value if text is None else json.loads(text))
    except json.JSONDecodeError:
        return False


@cache
def _oracle(text):
    schema = json.loads(text)
    return jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)(schema)
