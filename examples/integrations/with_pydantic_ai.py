"""A Pydantic AI agent in a declared run. Needs OPENAI_API_KEY."""

from pydantic_ai import Agent

import toolvitals

toolvitals.init(agent="shop")
agent = Agent("openai-chat:gpt-4o-mini")


@agent.tool_plain
def get_stock(sku: str) -> int:
    """Units of a product in stock."""
    return {"A1": 12}.get(sku, 0)


with toolvitals.run(id="ticket-41", prompt_version="v7") as run:
    answer = agent.run_sync("How many A1 are in stock?").output
    run.outcome("12" in answer)
print(answer)
