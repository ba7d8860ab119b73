import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import psutil
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from prometheus_client.parser import text_string_to_metric_families

from tests.runners.routes import TOOLS
from tests.runners.traffic import call, runs, tool_trace
from tests.servers import wait_for

GZIP = {"Content-Encoding": "gzip"}


def test_a_report_includes_what_was_just_acknowledged(open_server):
    for sent in range(50, 201, 50):
        open_server.send(runs("客服", 50, first=sent))
        assert open_server.report(agent="客服")["calls"] == sent


def test_requests_side_by_side_are_all_kept(open_server):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda n: open_server.send(runs("many", 10, first=n * 10)), range(120)))
    assert open_server.report(agent="many")["calls"] == 1200


def test_a_bad_event_is_reported_once_and_costs_nothing_else(open_server):
    for _ in range(2):
        answer = open_server.post(
            "/v1/events", [call("mixed"), {"kind": "call"}, 7, call("mixed", "r2")]
        ).json()
        assert (answer["accepted"], [item["index"] for item in answer["rejected"]]) == (2, [1, 2])
    report = open_server.report(agent="mixed")
    assert (report["calls"], report["rejected"]) == (2, 2)


def test_a_raw_call_is_judged_and_masked_on_arrival(open_server):
    raw = {"kind": "raw_call", "agent": "raw", "run": "r", "tool": "查询库存", "tools": TOOLS}
    open_server.send([{**raw, "arguments": {"n": "三", "password": "hunter2-hunter2"}}])
    assert open_server.report(agent="raw")["findings"]["schema_violation"] == 1
    exported = open_server.get("/v1/export?agent=raw").data.decode()
    assert "三" in exported and "hunter2" not in exported


def test_the_published_schema_describes_what_is_accepted(open_server):
    validator = jsonschema.Draft202012Validator(open_server.get("/v1/schema").json())
    assert validator.is_valid(list(runs("a", 5)))
    assert not validator.is_valid([{"kind": "call"}])


def test_an_action_deletes_a_run(open_server):
    open_server.send(runs("erased", 10))
    action = {"agent": "erased", "action": "delete_run", "target": "run-0"}
    assert open_server.post("/v1/actions", action).json() == {"accepted": 1, "rejected": []}
    assert open_server.report(agent="erased")["calls"] == 5
    assert open_server.post("/v1/actions", call()).status == 400


def test_policy_is_not_sent_again_while_it_is_unchanged(open_server):
    first = open_server.get("/v1/policy", fields={"agent": "新人"})
    assert (first.json()["agent"], first.json()["entries"]) == ("新人", [])
    again = open_server.get(
        "/v1/policy", fields={"agent": "新人"}, headers={"If-None-Match": first.headers["ETag"]}
    )
    assert again.status == 304


def test_spans_from_the_opentelemetry_exporter(open_server):
    provider = TracerProvider(resource=Resource({"service.name": "traced"}))
    exporter = OTLPSpanExporter(f"{open_server.url}/v1/traces", compression=Compression.Gzip, timeout=60)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "查询库存",
        "gen_ai.tool.call.arguments": '{"sku": "A1", "password": "hunter2-hunter2"}',
    }
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("agent"):
        tracer.start_span("tool", attributes=attributes).end()
    wait_for(lambda: open_server.report(agent="traced")["calls"] == 1)
    exported = open_server.get("/v1/export?agent=traced").data.decode()
    assert "A1" in exported and "hunter2" not in exported


def test_otlp_answers_in_the_encoding_of_the_request(open_server):
    assert open_server.post("/v1/traces", tool_trace("json")).json() == {}
    partly = open_server.post("/v1/traces", tool_trace("json", trace=""))
    assert (partly.status, partly.json()["partialSuccess"]["rejectedSpans"]) == (200, "2")
    broken = open_server.post("/v1/traces", b"\xff\xff", headers={"Content-Type": "application/x-protobuf"})
    assert (broken.status, broken.headers["Content-Type"]) == (400, "application/x-protobuf")
    assert Status.FromString(broken.data).message
    assert open_server.post("/v1/traces", b"{").json()["message"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "message"),
    [
        pytest.param(b"not json", {}, 400, "JSON", id="text"),
        pytest.param(b"", {}, 400, "JSON", id="empty"),
        pytest.param(b"[" * 200_000, {}, 400, "", id="deep"),
        pytest.param(b"[]", GZIP, 400, "gzip", id="not gzip"),
        pytest.param(gzip.compress(b"[]")[:-6], GZIP, 400, "gzip", id="cut gzip"),
        pytest.param(b"[]", {"Content-Encoding": "br"}, 415, "gzip", id="brotli"),
        pytest.param(b" " * 2**21, {}, 413, "over 1 MiB", id="large"),
        pytest.param(iter([b" " * 2**18] * 5), {}, 413, "over 1 MiB", id="large in chunks"),
        pytest.param(json.dumps([1] * 2001).encode(), {}, 413, "2,000 events", id="many"),
        pytest.param(b"{}\n" * 2001, {}, 413, "2,000 events", id="many lines"),
        pytest.param(b"[[" + b"1," * 450_000 + b"1]]", {}, 413, "too many values", id="many values"),
    ],
)
def test_a_body_that_cannot_be_taken_gets_its_reason(open_server, body, headers, status, message):
    response = open_server.post("/v1/events", body, headers=headers)
    assert response.status == status
    assert message in response.json()["error"]


def test_half_a_gigabyte_in_a_small_gzip_is_refused_unread(open_server):
    process = psutil.Process(open_server.process.pid)
    before = process.memory_info().rss
    response = open_server.post("/v1/events", gzip.compress(b" " * 2**20) * 512, headers=GZIP)
    assert (response.status, response.json()["error"]) == (413, "the request is over 2 MiB once decompressed")
    assert process.memory_info().rss - before < 200 * 2**20


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/v1/report?since=yesterday", None, 400),
        ("GET", "/v1/report?agnet=a", None, 400),
        ("GET", "/v1/absent", None, 404),
        ("GET", "/v1/events", None, 405),
        ("POST", "/v1/check", [], 400),
        ("POST", "/v1/check", {}, 400),
        ("POST", "/v1/compare", {"a": {}}, 400),
        ("POST", "/v1/actions", b"7", 400),
    ],
)
def test_wrong_requests_get_an_error_in_json(open_server, method, path, body, status):
    response = open_server.request(method, path, body)
    assert response.status == status
    assert response.json()["error"]


def test_metrics_count_throughput_rejects_and_lag(open_server):
    def read():
        open_server.report()
        families = text_string_to_metric_families(open_server.get("/metrics").data.decode())
        return {sample.name: sample.value for family in families for sample in family.samples}

    before = read()
    open_server.post("/v1/events", [call("counted"), call("counted", "r2"), {}])
    after = read()
    assert after["toolvitals_events_accepted_total"] - before["toolvitals_events_accepted_total"] == 2
    assert after["toolvitals_events_rejected_total"] - before["toolvitals_events_rejected_total"] == 1
    assert after["toolvitals_events_processed_total"] > before["toolvitals_events_processed_total"]
    assert after["toolvitals_lag_records"] == 0
