"""A streamed tool loop on the Anthropic SDK. Needs ANTHROPIC_API_KEY."""

from anthropic import Anthropic

import toolvitals

toolvitals.init(agent="shop")
SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
TOOLS = [{"name": "get_stock", "input_schema": SCHEMA}]


def get_stock(sku: str) -> int:
    """Units of a product in stock."""
    return {"A1": 12}.get(sku, 0)


client = Anthropic()
messages = [{"role": "user", "content": "How many A1 are in stock?"}]
while True:
    with client.messages.stream(
        model="claude-haiku-4-5", max_tokens=500, messages=messages, tools=TOOLS
    ) as stream:
        reply = stream.get_final_message()
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": str(get_stock(**block.input))}
        for block in reply.content
        if block.type == "tool_use"
    ]
    if not results:
        break
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
print(reply.content[0].text)
