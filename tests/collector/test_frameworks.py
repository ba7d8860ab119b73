"""Each framework above the openai adapter, and alone, as it would be with any other provider."""

import asyncio

import agents
import openai
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.tools import ToolException
from langchain_core.tools import tool as langchain_tool
from langchain_openai import ChatOpenAI
from mcp import Client
from mcp.server.mcpserver import MCPServer
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import toolvitals
from tests.collector.support import CHAT_TOOLS, kinds
from tests.providers import Say


def stock_tool(failure, decorate):
    def get_stock(sku: str) -> int:
        """Units in stock."""
        if sku == "无":
            raise failure("no such product")
        return 12

    return toolvitals.tool(get_stock) if decorate else get_stock


def with_langgraph(url, mode, decorate):
    tool = langchain_tool(stock_tool(ToolException, decorate))
    tool.handle_tool_error = True
    model = ChatOpenAI(model="m", base_url=url, api_key="test", streaming=mode == "stream", stream_usage=True)
    agent, ask = create_agent(model, [tool]), {"messages": [("user", "stock?")]}
    state = agent.invoke(ask) if mode == "sync" else asyncio.run(agent.ainvoke(ask))
    return state["messages"][-1].text


def with_agents(url, mode, decorate):
    agents.set_trace_processors([])  # The default one exports to OpenAI.
    kind = agents.OpenAIChatCompletionsModel if mode == "sync" else agents.OpenAIResponsesModel
    model = kind("m", openai.AsyncOpenAI(base_url=url, api_key="test"))
    agent = agents.Agent("shop", model=model, tools=[agents.function_tool(stock_tool(LookupError, decorate))])

    async def run():
        if mode != "stream":
            return (await agents.Runner.run(agent, "stock?")).final_output
        result = agents.Runner.run_streamed(agent, "stock?")
        async for _ in result.stream_events():
            pass
        return result.final_output

    return agents.Runner.run_sync(agent, "stock?").final_output if mode == "sync" else asyncio.run(run())


def with_pydantic_ai(url, mode, decorate):
    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="test"))
    agent = pydantic_ai.Agent(model, tools=[stock_tool(pydantic_ai.ModelRetry, decorate)], retries=3)

    async def run():
        if mode != "stream":
            return (await agent.run("stock?")).output
        async with agent.run_stream("stock?") as result:
            return await result.get_output()

    return agent.run_sync("stock?").output if mode == "sync" else asyncio.run(run())


FRAMEWORKS = {
    "langchain-core": with_langgraph,
    "openai-agents": with_agents,
    "pydantic-ai-slim": with_pydantic_ai,
}


@pytest.mark.parametrize("mode", ["sync", "async", "stream"])
@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_run_is_unchanged_and_each_call_counts_once(framework, alone, mode, provider, start):
    script = [
        Say(calls=[("get_stock", {"sku": "无"}), ("get_stock", {"sku": "A1"})]),
        Say(calls=[("get_stock", {})]),
        Say("12 left"),
    ]
    provider.say(*script, *script)
    assert FRAMEWORKS[framework](f"{provider.url}/v1", mode, decorate=False) == "12 left"
    seen = start(instrument=[framework] if alone else True)
    assert FRAMEWORKS[framework](f"{provider.url}/v1", mode, decorate=not alone) == "12 left"
    assert provider.requests[:3] == provider.requests[3:]

    calls, turns = seen.of("call"), seen.of("turn")
    assert [kinds(call)[:1] for call in calls] == [["tool_error"], [], ["schema_violation"]]
    assert kinds(calls[2])[1:] in (["tool_error"], ["suspected_error"])
    redacted = alone and framework == "openai-agents"
    assert ("redacted" if redacted else "no such product") in calls[0].result.findings[0].got
    assert calls[1].result.latency_ms > 0
    assert [(turn.model, turn.usage.input) for turn in turns] == [("m", 31)] * 3
    assert len({event.run for event in calls + turns}) == 1


def test_a_langchain_tool_invoked_directly_counts_once(seen):
    tool = langchain_tool(stock_tool(ToolException, decorate=True))
    assert [tool.invoke({"sku": "A1"}), asyncio.run(tool.ainvoke({"sku": "A1"}))] == [12, 12]
    assert [call.arguments_checked for call in seen.of("call")] == [True, True]


def test_truncation_that_langchain_hides_is_reported(provider, start):
    seen = start(instrument=["langchain-core"])
    provider.say(Say(calls=[("get_stock", '{"sku": "/tmp/ca')]))
    model = ChatOpenAI(model="m", base_url=f"{provider.url}/v1", api_key="test").bind_tools(CHAT_TOOLS)
    list(model.stream("stock?"))
    assert [kinds(call) for call in seen.of("call")] == [["truncated"]]


async def mcp_session(server, calls, mode="auto"):
    async with Client(server, mode=mode) as client:
        await client.list_tools()
        return [await client.call_tool(name, arguments) for name, arguments in calls]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_mcp_client_server_and_decorator_see_one_call(mode, start):
    server = MCPServer("shop")
    server.tool()(stock_tool(LookupError, decorate=False))
    calls = [
        ("get_stock", {"sku": "A1"}),
        ("get_stock", {"sku": "无"}),
        ("get_stock", {"sku": 3}),
        ("查", {}),
    ]
    without = asyncio.run(mcp_session(server, calls, mode))
    expected = [[], ["tool_error"], ["schema_violation", "tool_error"], ["unknown_tool", "tool_error"]]

    seen = start()
    assert asyncio.run(mcp_session(server, calls, mode)) == without
    assert [kinds(call) for call in seen.of("call")] == expected

    seen, server = start(), MCPServer("shop")
    server.tool()(stock_tool(LookupError, decorate=True))
    asyncio.run(mcp_session(server, calls, mode))
    assert [kinds(call) for call in seen.of("call")] == expected
    assert len({call.run for call in seen.of("call")}) == 1


def test_an_mcp_call_joins_the_models_call_under_its_prefixed_name(provider, seen):
    server = MCPServer("shop")
    server.tool()(stock_tool(LookupError, decorate=False))
    provider.say(Say(calls=[("shop_get_stock", {"sku": "无"})]))
    client = openai.OpenAI(base_url=f"{provider.url}/v1", api_key="test")
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": "stock?"}])
    asyncio.run(mcp_session(server, [("get_stock", {"sku": "无"})]))
    assert [(call.tool, kinds(call)) for call in seen.of("call")] == [("shop_get_stock", ["tool_error"])]
