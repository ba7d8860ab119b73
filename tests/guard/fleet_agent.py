"""One process of a fleet. It reads commands from its input, and answers each with a line of JSON."""

import json
import sys
from pathlib import Path

import urllib3

import toolvitals

outage, model_url = Path(sys.argv[1]), sys.argv[2]
DAY = {"type": "object", "properties": {"day": {"type": "string", "format": "date"}}, "required": ["day"]}
TOOLS = [
    {"type": "function", "function": {"name": "get_stock", "parameters": {"type": "object"}}},
    {"type": "function", "function": {"name": "book", "parameters": DAY}},
]


def get_stock():
    if outage.exists():
        raise ConnectionError("库存服务不可用")
    return "8 left"


def ask_model():
    body = {"model": "m", "messages": [{"role": "user", "content": "Book it."}], "tools": guard.offer()}
    reply = urllib3.request("POST", f"{model_url}/v1/chat/completions", json=body, timeout=60).json()
    return reply["choices"][0]["message"]["tool_calls"][0]["function"]


toolvitals.init(agent="客服")
# So long a wait that only the fleet's word can make this process resume; unless it is the one that probes.
guard = toolvitals.Guard(TOOLS, breaker_seconds=float(sys.argv[3]))
executor = toolvitals.Executor(guard, {"get_stock": get_stock, "book": lambda day: "booked"})
for command in sys.stdin:
    with toolvitals.run():
        if command.strip() == "look":  # Would it call the tool? This must not count as a call.
            silent = toolvitals.Guard(TOOLS, report=False)
            answer = {"reason": silent.check("get_stock", {}).reason}
        else:
            call = ask_model() if command.strip() == "book" else {"name": "get_stock", "arguments": "{}"}
            execution = executor.run(call["name"], call["arguments"])
            answer = {"ok": execution.ok, "ran": bool(execution.results), "reason": execution.decision.reason}
    print(json.dumps(answer), flush=True)
