"""The providers' own SDKs against a loopback server, with and without the collector."""

import asyncio
import json
import pickle

import anthropic
import httpx
import httpx2
import openai
import pytest
from google import genai
from google.genai import types

import toolvitals
from tests.collector.support import CHAT_TOOLS, SCHEMA, kinds
from tests.providers import Say, chat

ASK = [{"role": "user", "content": "库存多少？"}]
CHAT = {"model": "m", "messages": ASK, "tools": CHAT_TOOLS}
RESPONSES = {
    "model": "m",
    "input": ASK,
    "tools": [{"type": "function", "name": "get_stock", "parameters": SCHEMA}],
}
MESSAGES = {
    "model": "m",
    "max_tokens": 99,
    "messages": ASK,
    "tools": [{"name": "get_stock", "input_schema": SCHEMA}],
}
DECLARED = {"function_declarations": [{"name": "get_stock", "parameters_json_schema": SCHEMA}]}
GEMINI = {"model": "m", "contents": "库存多少？", "config": {"tools": [DECLARED]}}


class Clients:
    def __init__(self, url):
        self.url = url

    def __getattr__(self, name):
        options = {"api_key": "test", "max_retries": 0}
        return {
            "openai": lambda: openai.OpenAI(base_url=f"{self.url}/v1", **options),
            "old_httpx": lambda: openai.OpenAI(
                base_url=f"{self.url}/v1", http_client=httpx.Client(), **options
            ),
            "aopenai": lambda: openai.AsyncOpenAI(base_url=f"{self.url}/v1", **options),
            "anthropic": lambda: anthropic.Anthropic(base_url=self.url, **options),
            "aanthropic": lambda: anthropic.AsyncAnthropic(base_url=self.url, **options),
            "gemini": lambda: genai.Client(api_key="test", http_options={"base_url": self.url}),
        }[name]()


def raw(response):
    return type(response), response.headers["x-request-id"], response.parse()


def raw_stream(client):
    response = client.chat.completions.with_raw_response.create(**CHAT, stream=True)
    return response.headers["x-request-id"], list(response.parse())


def streaming_response(client):
    with client.chat.completions.with_streaming_response.create(**CHAT) as response:
        return response.json()


def stream_lines(client):
    with client.chat.completions.with_streaming_response.create(**CHAT, stream=True) as response:
        return list(response.iter_lines())


def typed_stream(client):
    with client.chat.completions.create(**CHAT, stream=True) as stream:
        assert type(stream) is openai.Stream
        return list(stream)


def anthropic_helper(client):
    with client.messages.stream(**MESSAGES) as stream:
        return list(stream.text_stream), stream.get_final_message()


class Passing(anthropic.Middleware):
    def handle(self, request, call_next):
        return call_next(request)


async def drained(stream):
    return [event async for event in await stream]


async def async_anthropic_helper(client):
    async with client.messages.stream(**MESSAGES) as stream:
        return await stream.get_final_message()


def dumped(responses):
    return [response.model_dump(exclude={"sdk_http_response"}) for response in responses]


async def async_gemini(client, streamed):
    async with client.aio as aio:
        if streamed:
            return dumped(await drained(aio.models.generate_content_stream(**GEMINI)))
        return dumped([await aio.models.generate_content(**GEMINI)])


def interaction(client):
    return client.interactions.create(model="m", input="库存多少？", tools=RESPONSES["tools"]).steps


WAYS = {
    "chat": ("openai", lambda c: c.chat.completions.create(**CHAT)),
    "chat stream": ("openai", typed_stream),
    "chat stream on httpx": ("old_httpx", typed_stream),
    "chat raw": ("openai", lambda c: raw(c.chat.completions.with_raw_response.create(**CHAT))),
    "chat raw stream": ("openai", raw_stream),
    "chat unread body": ("openai", streaming_response),
    "chat lines": ("openai", stream_lines),
    "chat async": ("aopenai", lambda c: c.chat.completions.create(**CHAT)),
    "chat async stream": ("aopenai", lambda c: drained(c.chat.completions.create(**CHAT, stream=True))),
    "responses": ("openai", lambda c: c.responses.create(**RESPONSES)),
    "responses stream": ("openai", lambda c: list(c.responses.create(**RESPONSES, stream=True))),
    "responses async stream": ("aopenai", lambda c: drained(c.responses.create(**RESPONSES, stream=True))),
    "anthropic": ("anthropic", lambda c: c.messages.create(**MESSAGES)),
    "anthropic beta": ("anthropic", lambda c: c.beta.messages.create(**MESSAGES)),
    "anthropic raw": ("anthropic", lambda c: raw(c.messages.with_raw_response.create(**MESSAGES))),
    "anthropic helper": ("anthropic", anthropic_helper),
    "anthropic middleware": ("anthropic", lambda c: anthropic_helper(c.with_middleware(Passing()))),
    "anthropic async": ("aanthropic", lambda c: c.messages.create(**MESSAGES)),
    "anthropic async helper": ("aanthropic", async_anthropic_helper),
    "gemini": ("gemini", lambda c: dumped([c.models.generate_content(**GEMINI)])),
    "gemini stream": ("gemini", lambda c: dumped(c.models.generate_content_stream(**GEMINI))),
    "gemini async": ("gemini", lambda c: async_gemini(c, streamed=False)),
    "gemini async stream": ("gemini", lambda c: async_gemini(c, streamed=True)),
    "gemini interactions": ("gemini", interaction),
}


@pytest.fixture
def clients(provider):
    return Clients(provider.url)


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_call_is_unchanged_and_recorded_once(way, provider, clients, start):
    sdk, use = WAYS[way]
    say = Say("我查一下", calls=[("get_stock", {"sku": "茶-1"}), ("get_stock", {"sku": 7}), ("查库存", {})])
    provider.say(say, say)

    def outcome(client):
        value = use(client)
        return asyncio.run(value) if asyncio.iscoroutine(value) else value

    without, made_before_init = outcome(getattr(clients, sdk)), getattr(clients, sdk)
    seen = start()
    assert outcome(made_before_init) == without
    assert provider.requests[0] == provider.requests[1]
    calls, [turn] = seen.of("call"), seen.of("turn")
    assert [kinds(call) for call in calls] == [[], ["schema_violation"], ["unknown_tool"]]
    assert json.loads(calls[0].arguments) == {"sku": "茶-1"}
    assert (turn.model, turn.usage.input, turn.usage.output, turn.tools_offered) == ("m", 31, 9, 1)
    assert turn.prompt.definitions > 0 and turn.latency_ms > 0


def test_a_redirected_request_is_recorded(seen):
    def respond(request):
        if request.url.path.startswith("/old"):
            return httpx2.Response(307, headers={"Location": "/v1/chat/completions"})
        return httpx2.Response(200, json=chat(Say(calls=[("get_stock", {})]), "m", streamed=False))

    http = httpx2.Client(transport=httpx2.MockTransport(respond), follow_redirects=True)
    openai.OpenAI(base_url="http://127.0.0.1/old", api_key="test", http_client=http).chat.completions.create(
        **CHAT
    )
    assert [kinds(call) for call in seen.of("call")] == [["schema_violation"]]


def test_a_compressed_stream_is_read(provider, clients, seen):
    provider.say(Say(calls=[("get_stock", {"sku": "A1"})], gzip=True))
    typed_stream(clients.openai)
    assert [call.arguments for call in seen.of("call")] == ['{"sku": "A1"}']


def test_truncation_that_the_sdk_hides_is_reported(provider, clients, seen):
    provider.say(Say(calls=[("get_stock", '{"a": 1, "sku": "A')], cut_off=True))
    anthropic_helper(clients.anthropic)
    assert [kinds(call) for call in seen.of("call")] == [["truncated"]]


def test_a_raw_response_can_still_be_pickled(provider, clients, seen):
    provider.say(Say("hello"))
    response = clients.openai.chat.completions.with_raw_response.create(**CHAT).http_response
    assert pickle.loads(pickle.dumps(response)).content == response.content
    assert len(seen.of("turn")) == 1


def test_a_tool_that_runs_before_its_stream_is_closed_counts_once(provider, clients, seen):
    get_stock = toolvitals.tool(lambda sku: 12, name="get_stock")
    provider.say(Say(calls=[("get_stock", {"sku": "A1"}), ("get_stock", {"sku": "B2"})]))
    for event in clients.openai.responses.create(**RESPONSES, stream=True):
        if event.type == "response.output_item.done":
            get_stock(**json.loads(event.item.arguments))
            toolvitals.flush()
    assert [(call.position, bool(call.result.latency_ms)) for call in seen.of("call")] == [
        (0, True),
        (1, True),
    ]


def test_a_stream_that_is_left_open_is_recorded(provider, clients, seen):
    provider.say(Say(calls=[("get_stock", {"sku": "A1"})]))
    stream = clients.openai.chat.completions.create(**CHAT, stream=True)
    while not next(stream).choices[0].finish_reason:
        pass
    assert len(seen.of("call")) == 1
    stream.close()
    assert len(seen.of("call")) == 1


def test_a_failed_request_raises_as_before_and_its_results_count(provider, clients, seen):
    provider.say(Say(calls=[("get_stock", {"sku": "A1"}, "c1")]), Say("context too long", status=400))
    client = clients.openai
    message = client.chat.completions.create(**CHAT).choices[0].message
    history = [*ASK, message, {"role": "tool", "tool_call_id": "c1", "content": "查询失败"}]
    with pytest.raises(openai.BadRequestError, match="context too long"):
        client.chat.completions.create(**CHAT | {"messages": history})
    assert [kinds(call) for call in seen.of("call")] == [["suspected_error"]]
    assert len(seen.of("turn")) == 1


def test_automatic_function_calling_is_seen_request_by_request(provider, clients, seen):
    @toolvitals.tool
    def get_stock(sku: str) -> int:
        raise LookupError("no such product")

    provider.say(*(Say(calls=[("get_stock", {"sku": "A1"})]) for _ in range(2)), Say("sorry"))
    client, config = clients.gemini, types.GenerateContentConfig(tools=[get_stock])
    assert client.models.generate_content(model="m", contents="stock?", config=config).text == "sorry"
    calls = seen.of("call")
    assert [kinds(call) for call in calls] == [["tool_error"]] * 2
    assert len({call.turn for call in calls}) == 2
    assert len({event.run for event in calls + seen.of("turn")}) == 1


def test_an_sdk_can_be_left_out(provider, clients, start):
    seen = start(instrument=["anthropic"])
    provider.say(Say("a"), Say("b"))
    clients.openai.chat.completions.create(**CHAT)
    clients.anthropic.messages.create(**MESSAGES)
    assert [turn.provider for turn in seen.of("turn")] == ["anthropic"]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_stream_that_the_agent_abandons_is_not_blamed_on_the_model(api, provider, clients, seen):
    calls = [("get_stock", {"sku": "A1"}), ("get_stock", {"sku": "还没有写完的很长很长的编号"})]
    client = clients.openai
    create, request = (
        (client.chat.completions.create, CHAT) if api == "chat" else (client.responses.create, RESPONSES)
    )
    for stop_at in ('{"sku":', "很长"):
        provider.say(Say(calls=calls))
        with create(**request, stream=True, tool_choice="required") as stream:
            next(event for event in stream if stop_at in event.model_dump_json().replace("\\", ""))
    assert [(json.loads(call.arguments), kinds(call)) for call in seen.of("call")] == [({"sku": "A1"}, [])]
    assert [kinds(turn) for turn in seen.of("turn")] == [[]]


def test_anthropics_tool_runner_keeps_its_run_and_tools_in_a_thread(provider, seen):
    @anthropic.beta_tool
    def get_stock(sku: str) -> str:
        """How many are left."""
        return "12"

    provider.say(*(Say(calls=[("get_stock", {"sku": sku})]) for sku in ("A1", 7, "B2")), Say("done"))
    client = anthropic.Anthropic(base_url=provider.url, api_key="test")
    client.beta.messages.tool_runner(model="m", max_tokens=99, tools=[get_stock], messages=ASK).until_done()
    assert "tools" not in provider.requests[-1]
    calls = seen.of("call")
    assert [kinds(call) for call in calls] == [[], ["schema_violation", "tool_error"], []]
    assert all(call.result for call in calls) and len({turn.run for turn in seen.of("turn")}) == 1
