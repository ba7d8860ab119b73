"""Other ways to write down the same conversation. None may lose a call, or invent a finding."""

import json

import pytest

from tests.formats.samples import (
    ASK,
    BAD,
    DEFINITION,
    GOOD,
    NAME,
    SCHEMA,
    chat,
    chat_call,
    lines,
    of_kind,
    read,
    tally,
)

USER = {"role": "user", "content": ASK}
CALL = {"role": "assistant", "tool_calls": [chat_call("c1", BAD)]}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "查询失败"}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": NAME, "input": BAD}]}
SDK_CALL = {"type": "tool-call", "toolCallId": "c1", "toolName": NAME}
SDK_RESULT = {"type": "tool-result", "toolCallId": "c1", "toolName": NAME}
UI_4 = {"state": "result", "toolCallId": "c1", "toolName": NAME, "args": BAD, "result": "查询失败"}
UI_5 = {"type": f"tool-{NAME}", "toolCallId": "c1", "input": BAD}
PART_CALL = {
    "kind": "response",
    "parts": [{"part_kind": "tool-call", "tool_name": NAME, "args": BAD, "tool_call_id": "c1", "id": "fc_1"}],
}


def part_result(kind, **fields):
    return {
        "kind": "request",
        "parts": [{"part_kind": kind, "tool_name": NAME, "tool_call_id": "c1", **fields}],
    }


def ui(*parts):
    return {"role": "assistant", "parts": list(parts)}


def dumped(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", kind], "kwargs": fields}


MESSAGES = {
    "calls as text": [{"role": "assistant", "tool_calls": json.dumps(CALL["tool_calls"])}, RESULT],
    "camel case": [
        {"role": "assistant", "toolCalls": CALL["tool_calls"]},
        {"role": "tool", "toolCallId": "c1", "content": "查询失败"},
    ],
    "AI SDK 4": [
        {"role": "assistant", "content": [SDK_CALL | {"args": BAD}]},
        {"role": "tool", "content": [SDK_RESULT | {"result": "查询失败"}]},
    ],
    "AI SDK 5": [
        {"role": "assistant", "content": [SDK_CALL | {"input": BAD}]},
        {"role": "tool", "content": [SDK_RESULT | {"output": {"type": "text", "value": "查询失败"}}]},
    ],
    "LangChain": [
        {"type": "ai", "data": {"tool_calls": [{"name": NAME, "args": BAD, "id": "c1"}]}},
        {"type": "tool", "tool_call_id": "c1", "content": "查询失败"},
    ],
    "LangChain's invalid calls": [
        {"type": "ai", "invalid_tool_calls": [{"name": NAME, "args": json.dumps(BAD), "id": "c1"}]},
        RESULT,
    ],
    "Anthropic's call, OpenAI's result": [USE, RESULT],
    "OpenAI's call, Anthropic's result": [
        CALL,
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "查询失败"}]},
    ],
    "an observation": [CALL, {"role": "observation", "content": "查询失败"}],
    "the result first": [RESULT, CALL],
    "LangChain's dumps": [
        dumped("AIMessageChunk", tool_calls=[{"name": NAME, "args": BAD, "id": "c1"}]),
        dumped("ToolMessage", tool_call_id="c1", content="查询失败"),
    ],
    "the function as a name": [
        {"role": "assistant", "tool_calls": [{"id": "c1", "function": NAME, "arguments": BAD}]},
        RESULT | {"error": None},
    ],
    "GenAI parts": [
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": NAME, "arguments": BAD}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "查询失败"}]},
    ],
    "pydantic-ai": [PART_CALL, part_result("tool-return", content="查询失败")],
    "AI SDK 4 UI": [ui({"type": "tool-invocation", "toolInvocation": UI_4})],
    "AI SDK 5 UI": [ui({"type": "step-start"}, UI_5 | {"state": "output-available", "output": "查询失败"})],
}


def found(save, *records):
    events, rejected = read(save(lines(*records)))
    assert not rejected
    return dict(tally(events))


@pytest.mark.parametrize("name", MESSAGES)
def test_messages(name, save):
    record = {"tools": [DEFINITION], "messages": [USER, *MESSAGES[name]]}
    assert found(save, record) == {"calls": 1, "schema_violation": 1, "suspected_error": 1}


@pytest.mark.parametrize(
    "messages",
    [
        [CALL, RESULT | {"content": "缺货", "error": True}],
        [CALL, RESULT | {"content": "", "error": "缺货"}],
        [CALL, RESULT | {"content": None, "error": {"type": "timeout", "message": "缺货"}}],
        [PART_CALL, part_result("retry-prompt", content="缺货")],
        [PART_CALL, part_result("tool-return", content="缺货", outcome="failed")],
        [ui(UI_5 | {"state": "output-error", "errorText": "缺货"})],
    ],
)
def test_flagged_failures_keep_their_message(messages, save):
    (call,) = of_kind(read(save(lines(*messages)))[0], "call")
    (finding,) = call.result.findings
    assert (finding.kind, finding.got) == ("tool_error", "缺货")


@pytest.mark.parametrize("fields", [{"latency_ms": "1250.5"}, {"latency_ms": None, "duration_ms": 1250.5}])
def test_latencies_as_tables_export_them(fields, save):
    (call,) = of_kind(read(save(lines(CALL, RESULT | fields)))[0], "call")
    assert call.result.latency_ms == 1250.5


def test_each_step_of_a_ui_message_is_a_turn(save):
    step = {"type": "step-start"}, UI_5 | {"state": "output-available", "output": "8 件"}
    search = {"type": "tool-web_search", "toolCallId": "s1", "providerExecuted": True}
    events, _ = read(save(lines({"messages": [USER, ui(*step, *step, search)]})))
    assert [turn.builtin_calls for turn in of_kind(events, "turn")] == [0, 1]
    assert [(call.position, bool(call.result)) for call in of_kind(events, "call")] == [(0, True)] * 2


def test_any_item_of_the_responses_api_continues_bare_messages(save):
    items = [
        {"type": "web_search_call", "id": "s1"},
        {"type": "tool_search_output", "tools": [DEFINITION]},
        {"type": "function_call", "call_id": "c1", "name": NAME, "arguments": json.dumps(BAD)},
        {"type": "custom_tool_call_output", "call_id": "c1", "output": "查询失败"},
    ]
    assert found(save, USER, *items) == {"calls": 1, "schema_violation": 1, "suspected_error": 1}


WHOLE = {"choices": [{"message": CALL, "finish_reason": "tool_calls"}]}


@pytest.mark.parametrize(
    "response",
    [
        {"response_sse": json.dumps(USE | {"type": "message", "stop_reason": "tool_use"})},
        {"response_events": [WHOLE, {"choices": [], "usage": {"prompt_tokens": 9}}]},
        {"response_events": [{"choices": [{"delta": CALL}]}, WHOLE]},
    ],
    ids=["instead of a stream", "as an event", "after its deltas"],
)
def test_a_whole_reply_where_a_stream_was_asked_for(response, save):
    request = {"tools": [DEFINITION], "messages": [USER]}
    assert found(save, {"request": request, **response}) == {"calls": 1, "schema_violation": 1}


def test_anthropics_batch_results(save):
    message = USE | {"type": "message", "stop_reason": "tool_use"}
    results = [{"type": "succeeded", "message": message}, {"type": "expired"}]
    events, rejected = read(save(lines(*({"custom_id": "b1", "result": result} for result in results))))
    assert ([call.run for call in of_kind(events, "call")], rejected) == (["b1"], [])


def test_an_mcp_log_with_no_handshake_names_its_agent(save):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": NAME}}
    events, _ = read(save(lines({"agent": "客服", "message": message})))
    assert {event.agent for event in events} == {"客服"}


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [USER], "response": CALL},
        {"messages": [USER], "choices": [{"message": CALL}]},
        {"messages": [USER, CALL], "output": CALL},
        {"messages": [USER, CALL], "request": ASK},
    ],
)
def test_a_reply_beside_the_messages_counts_once(fields, save):
    assert found(save, {"tools": [DEFINITION], **fields}) == {"calls": 1, "schema_violation": 1}


@pytest.mark.parametrize(
    ("tools", "checked"),
    [([json.dumps(DEFINITION)], True), ({NAME: {"inputSchema": SCHEMA}}, True), ([NAME], False), ("", False)],
)
def test_tools(tools, checked, save):
    assert found(save, chat(BAD, tools=tools)) == {"calls": 1} | ({"schema_violation": 1} if checked else {})


def test_a_result_that_is_a_list_of_data_stays_data(save):
    assert found(save, {"messages": [CALL, RESULT | {"content": [None, [1], {"type": {}}]}]}) == {"calls": 1}


def test_calls_that_cannot_be_read_are_rejected_not_passed_over(save):
    odd = {"messages": [USER, {"role": "tool_call", "content": json.dumps({"name": NAME})}]}
    (rejection,) = read(save(lines(chat(GOOD), odd)))[1]
    assert "tool_call" in rejection.cause


def test_a_user_message_is_not_hidden_by_a_turn_of_text(save):
    record = {"messages": [USER, {"role": "assistant", "content": "我查一下。"}, CALL]}
    assert of_kind(read(save(lines(record)))[0], "call")[0].after_user


def test_raw_calls_name_their_run_as_conversations_do(save):
    raw = {"tool": NAME, "run_id": 7, "agent": None, "model": None, "result": "缺货", "is_error": True}
    events, _ = read(save(lines(raw, raw)), agent="客服")
    assert {(call.agent, call.run) for call in events} == {("客服", "7")}
    assert dict(tally(events)) == {"calls": 2, "tool_error": 2}


def test_exchanges_that_look_alike_keep_to_the_runs_they_name(save):
    first, second = ([USER], {"message": CALL}), ([USER, CALL, RESULT], {"message": {"content": "没有。"}})
    records = [
        {"run_id": run, "id": f"{run}{n}", "request": {"messages": sent}, "response": {"choices": [choice]}}
        for n, (sent, choice) in enumerate((first, second))
        for run in "ab"
    ]
    events, _ = read(save(lines(*records)))
    calls, results = ({(e.run, e.turn) for e in of_kind(events, kind)} for kind in ("call", "result"))
    assert calls == results


def test_a_rejection_keeps_its_id_when_its_file_is_renamed_or_grows(save):
    data = lines(chat(GOOD)) + b"{broken\n"
    ids = [
        [rejection.id for rejection in read(save(content))[1]]
        for content in (data, data + lines(chat(BAD)) + b"{broken\n", lines(chat(BAD)) + b"{broken\n")
    ]
    assert ids[0] == ids[1][:1]
    assert len({*ids[1], *ids[2]}) == 3


@pytest.mark.parametrize(
    ("task", "kept"), [("bank/task 7", True), ("任务7", True), ("Pay ada@b.cn now", False)]
)
def test_a_task_that_is_the_request_itself_is_not_stored(task, kept, save):
    (call,) = of_kind(read(save(lines(chat(GOOD, task=task))))[0], "call")
    assert call.task and (call.task == task) == kept
