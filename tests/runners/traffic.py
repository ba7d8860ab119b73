"""Made-up traffic as it travels on the wire, and a webhook to catch the alerts."""

import contextlib
import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOOLS = ["search_orders", "get_order", "查询库存", "refund", "send_email", "get_customer"]
AGENT_TOKEN, OPERATOR_TOKEN = "agent-0123456789abcdef", "operator-0123456789abcdef"
TOKENS = {"TOOLVITALS_AUTH__AGENT_TOKENS": AGENT_TOKEN, "TOOLVITALS_AUTH__OPERATOR_TOKENS": OPERATOR_TOKEN}


def call(agent="客服", run="r1", **fields):
    return {"kind": "call", "agent": agent, "run": run, "turn": "0", "tool": "查询库存", **fields}


def runs(agent, calls, *, first=0, model="steady", error_rate=0.02):
    """This many calls with their results, numbered from `first`, in runs of five that each end."""
    rng = random.Random(f"{agent} {first}")
    for number in range(first, first + calls):
        run, failed = f"run-{number // 5}", rng.random() < error_rate
        findings = [{"kind": "tool_error", "message": "查询失败"}] if failed else []
        yield call(
            agent,
            run,
            turn=str(number % 5),
            model=model,
            tool=rng.choice(TOOLS),
            call_id=f"call_{rng.getrandbits(64):x}",
            arguments=f'{{"order_id":"A{rng.randrange(10**6)}","limit":{rng.randrange(50)}}}',
            arguments_digest=f"{rng.getrandbits(64):016x}",
            shapes={"order_id": "A9", "limit": "integer"},
            name_checked=True,
            arguments_checked=True,
            result={
                "findings": findings,
                "digest": f"{rng.getrandbits(64):016x}",
                "size": rng.randrange(2000),
                "latency_ms": round(rng.lognormvariate(4, 0.5), 1),
            },
        )
        if number % 5 == 4:
            yield {"kind": "run_end", "agent": agent, "run": run}


def tool_trace(agent, arguments='{"sku": "A1"}', trace="ab" * 16):
    """An OTLP JSON request that holds one whole trace: a tool span, and the root above it."""

    def attributes(values):
        return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]

    times = {
        "traceId": trace,
        "startTimeUnixNano": "1790000000000000000",
        "endTimeUnixNano": "1790000001000000000",
    }
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "查询库存",
        "gen_ai.tool.call.arguments": arguments,
    }
    spans = [
        {
            **times,
            "spanId": "02" * 8,
            "parentSpanId": "01" * 8,
            "name": "tool",
            "attributes": attributes(tool),
        },
        {**times, "spanId": "01" * 8, "name": "agent"},
    ]
    resource = {"attributes": attributes({"service.name": agent})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}


@contextlib.contextmanager
def webhook():
    """Gives the URL, and the list of (message id, body) that it fills."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append((self.headers["webhook-id"], body))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", received
        server.shutdown()
