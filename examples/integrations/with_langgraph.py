"""A LangGraph agent. Needs OPENAI_API_KEY."""

from langchain.agents import create_agent

import toolvitals

toolvitals.init(agent="shop")


def get_stock(sku: str) -> int:
    """Units of a product in stock."""
    return {"A1": 12}.get(sku, 0)


agent = create_agent("openai:gpt-4o-mini", [get_stock])
print(agent.invoke({"messages": [("user", "How many A1 are in stock?")]})["messages"][-1].text)
