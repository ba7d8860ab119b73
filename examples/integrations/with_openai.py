"""A tool loop on the OpenAI SDK. Needs OPENAI_API_KEY."""

import json

from openai import OpenAI

import toolvitals

toolvitals.init(agent="shop")
SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
TOOLS = [{"type": "function", "function": {"name": "get_stock", "parameters": SCHEMA}}]


@toolvitals.tool  # Optional: adds the tool's latency and exceptions.
def get_stock(sku: str) -> int:
    """Units of a product in stock."""
    return {"A1": 12}.get(sku, 0)


client = OpenAI()
messages = [{"role": "user", "content": "How many A1 are in stock?"}]
while True:
    reply = (
        client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS).choices[0].message
    )
    if not reply.tool_calls:
        break
    messages.append(reply)
    for call in reply.tool_calls:
        stock = get_stock(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": str(stock)})
print(reply.content)
