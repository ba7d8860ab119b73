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
