"""An agent on the OpenAI Agents SDK. Needs OPENAI_API_KEY."""

from agents import Agent, Runner, function_tool, set_trace_processors

import toolvitals

toolvitals.init(agent="shop")
set_trace_processors([])  # Optional: sends no traces to OpenAI. toolvitals still sees them.


@function_tool
def get_stock(sku: str) -> int:
    """Units of a product in stock."""
    return {"A1": 12}.get(sku, 0)


agent = Agent("shop", model="gpt-4o-mini", tools=[get_stock])
print(Runner.run_sync(agent, "How many A1 are in stock?").final_output)
