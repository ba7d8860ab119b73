"""One contender of benchmarks/collector.py. Prints its CPU time a call, in microseconds, as JSON."""

import json
import sys
import time
from statistics import median

WARM_UP = 200


def get_stock(sku: str, warehouse: str, limit: int = 10) -> dict:
    return {"sku": sku, "in_stock": 12, "warehouse": warehouse}


def cpu_per_call(call, flush, count):
    caller, process = time.thread_time(), time.process_time()
    for number in range(count):
        call(number)
    caller = time.thread_time() - caller
    flush()
    return {"caller": caller / count * 1e6, "process": (time.process_time() - process) / count * 1e6}


def tool_calls(tool, flush, count):
    def call(number):
        tool(f"SKU-{number}", warehouse="Rotterdam", limit=5)

    cpu_per_call(call, flush, WARM_UP)
    return cpu_per_call(call, flush, count) | {"expected": WARM_UP + count}


def tracer_provider(url):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import SpanLimits, TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    # A history of 40 messages has more attributes than the default limit keeps.
    provider = TracerProvider(span_limits=SpanLimits(max_attributes=1_000))
    exporter = OTLPSpanExporter(f"{url}/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=100_000))
    return provider


def with_toolvitals(url):
    import toolvitals

    toolvitals.init(url=url)
    return tool_calls(toolvitals.tool(get_stock), lambda: toolvitals.flush(60), 3_000)


def with_opentelemetry(url):
    provider = tracer_provider(url)
    tracer = provider.get_tracer("benchmark")

    def traced(sku, **others):
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "get_stock",
            "gen_ai.tool.call.arguments": json.dumps({"sku": sku, **others}),
        }
        with tracer.start_as_current_span("execute_tool get_stock", attributes=attributes) as span:
            span.set_attribute("gen_ai.tool.call.result", json.dumps(get_stock(sku, **others)))

    return tool_calls(traced, provider.force_flush, 3_000)


def with_langfuse(url):
    from langfuse import Langfuse, observe

    client = Langfuse(public_key="pk-lf-benchmark", secret_key="sk-lf-benchmark", base_url=url)
    return tool_calls(observe(as_type="tool")(get_stock), client.flush, 400)


def model_calls(switch_on, switch_off, flush, pairs=9, count=22):
    """Blocks with and without the contender take turns, so that a change in the machine's load cancels."""
    import httpx2
    import openai

    def tool_call(call_id):
        function = {"name": "tool_0", "arguments": '{"sku": "SKU-1", "limit": 5}'}
        return {
            "role": "assistant",
            "tool_calls": [{"id": call_id, "type": "function", "function": function}],
        }

    schema = {"type": "object", "properties": {"sku": {"type": "string"}, "limit": {"type": "integer"}}}
    tools = [
        {
            "type": "function",
            "function": {"name": f"tool_{n}", "description": "Looks up.", "parameters": schema},
        }
        for n in range(10)
    ]
    history = [
        {"role": "system", "content": "You are a shop's assistant. " * 20},
        {"role": "user", "content": "Hi"},
    ]
    for turn in range(14):
        result = {
            "role": "tool",
            "tool_call_id": f"call_{turn}",
            "content": json.dumps({"stock": "12 left " * 25}),
        }
        history += [tool_call(f"call_{turn}"), result]
    ids = (f"call_{number:024}" for number in range(10**9))

    def respond(_):
        choice = {"index": 0, "finish_reason": "tool_calls", "message": tool_call(next(ids))}
        usage = {"prompt_tokens": 2_000, "completion_tokens": 20, "total_tokens": 2_020}
        return httpx2.Response(200, json={"id": next(ids), "model": "m", "choices": [choice], "usage": usage})

    http = httpx2.Client(transport=httpx2.MockTransport(respond))
    client = openai.OpenAI(api_key="benchmark", base_url="http://127.0.0.1/v1", http_client=http)

    messages = []

    def call(number):
        # Each conversation is new to the contender, and grows from 30 messages to 50 (40 on average).
        if number % 11 == 0:
            messages[:] = [history[0], {"role": "user", "content": next(ids)}, *history[2:]]
        reply = client.chat.completions.create(model="m", messages=messages, tools=tools)
        call_id = reply.choices[0].message.tool_calls[0].id
        messages.extend([tool_call(call_id), {**history[-1], "tool_call_id": call_id}])

    plain, added = [], []
    for _ in range(pairs):
        plain.append(cpu_per_call(call, lambda: None, count)["process"])
        switch_on()
        cpu_per_call(call, flush, 1)
        added.append(cpu_per_call(call, flush, count)["process"] - plain[-1])
        switch_off()
    return {"plain": median(plain), "process": median(added), "expected": pairs * (count + 1)}


def openai_with_toolvitals(url):
    import toolvitals

    return model_calls(lambda: toolvitals.init(url=url), toolvitals.shutdown, lambda: toolvitals.flush(60))


def openai_with_openinference(url):
    from openinference.instrumentation.openai import OpenAIInstrumentor

    provider, instrumentor = tracer_provider(url), OpenAIInstrumentor()
    return model_calls(
        lambda: instrumentor.instrument(tracer_provider=provider),
        instrumentor.uninstrument,
        provider.force_flush,
    )


CONTENDERS = {
    "toolvitals": with_toolvitals,
    "opentelemetry": with_opentelemetry,
    "langfuse": with_langfuse,
    "openai-toolvitals": openai_with_toolvitals,
    "openai-openinference": openai_with_openinference,
}

if __name__ == "__main__":
    print(json.dumps(CONTENDERS[sys.argv[1]](sys.argv[2])))
