import asyncio
import threading

import pydantic
import pytest

import toolvitals
from tests.prevent.histories import tool
from toolvitals import Executor, Guard, Scheduler


def call(name, id="", **arguments):
    return {"name": name, "id": id, "arguments": arguments}


def echo(**arguments):
    return arguments


def fail(**_):
    raise RuntimeError("数据库异常")


FUNCTIONS = {**dict.fromkeys(("a", "b", "c", "crm.find", "查询用户"), echo), "fail": fail}


@pytest.fixture(params=["sync", "async"])
def run(request):
    def run(*calls, functions=FUNCTIONS, **limits):
        scheduler = Scheduler(functions, **limits)
        return scheduler.run(calls) if request.param == "sync" else asyncio.run(scheduler.arun(calls))

    return run


def test_references_at_any_depth_and_forwards(run):
    first, *_ = run(
        call(
            "a", to=[{"city": "$crm.find.homes[1].city"}], note="Dear $查询用户.姓名, ${c7.n}x.", whole="$c7"
        ),
        call("crm.find", homes=[{}, {"city": "Wien"}]),
        call("查询用户", 姓名="王芳"),
        call("b", "c7", n=3),
    )
    assert first.value == {"to": [{"city": "Wien"}], "note": "Dear 王芳, 3x.", "whole": {"n": 3}}


def test_a_tool_called_twice_is_named_by_id_or_ordinal_and_never_guessed(run):
    steps = run(call("a", "x", n=1), call("a", n=2), call("b", p="$a#2.n", q="$x.n"), call("c", p="$a.n"))
    assert steps[2].value == {"p": 2, "q": 1}
    assert "$a#1" in steps[3].feedback
    assert run(call("a", n=1), call("a", m="$a.n"))[1].value == {"m": 1}


@pytest.mark.parametrize(
    "text", ["$5.00", "US$5.00 each", "$HOME", "$FILE.bak", "$.store.book", "$", "echo $b", "$match"]
)
def test_text_is_no_reference(run, text):
    assert run(call("a", text=text), call("b", "5"))[0].value == {"text": text}


@pytest.mark.parametrize(
    ("calls", "keyword"),
    [
        ([call("a", x="$b.x"), call("b", x="$a.x")], "cycle"),
        ([call("a", x="$a.x")], "cycle"),
        ([call("a", x="$nobody.x")], "dangling"),
        ([call("a", x="$b#3.x"), call("b")], "dangling"),
        ([call("a", x="$b.x[-1]"), call("b", x=[1])], "dangling"),
        ([call("a", x="$b['x']"), call("b", x=1)], "dangling"),
        ([call("a", x="$b.missing"), call("b", x=1)], "field"),
        ([call("a", x="$b.__class__"), call("b")], "field"),
        ([{"name": "a", "arguments": "{'x': '$b.x'}"}, call("b", x=1)], "dangling"),
    ],
)
def test_bad_references_are_dependency_errors_and_spare_other_calls(run, calls, keyword):
    first, *_, free = run(*calls, call("c", n=1))
    assert [(f.kind, f.keyword) for f in first.findings] == [("dependency_error", keyword)]
    assert "did not run" in first.feedback
    assert free.value == {"n": 1}


def test_dependants_of_a_failed_call_are_skipped_with_a_reason(run):
    steps = run(call("fail"), call("a", x="$fail.x"), call("b", x="$a.x"), call("c"))
    assert [step.status for step in steps] == ["failed", "skipped", "skipped", "ok"]
    assert "数据库异常" in steps[0].feedback
    assert "result of fail" in steps[1].feedback


def test_a_call_starts_as_soon_as_its_own_inputs_exist(run):
    dependant_ran = threading.Event()
    functions = {"slow": lambda: dependant_ran.wait(60), "a": echo, "b": lambda x: dependant_ran.set()}
    assert run(call("slow"), call("a", x=1), call("b", x="$a.x"), functions=functions)[0].value is True


def test_the_concurrency_limit_is_used_and_held(run):
    together, slots = threading.Barrier(3), threading.Semaphore(3)

    def work():
        assert slots.acquire(blocking=False)
        together.wait(60)
        slots.release()

    assert all(step.ok for step in run(*[call("work")] * 9, functions=[work], concurrency=3))


def test_a_hung_call_times_out_and_frees_its_slot(run, hang):
    calls = call("hang"), call("a", x="$hang.x"), call("a")
    steps = run(*calls, functions={"hang": hang, "a": echo}, concurrency=1, timeout=0.01)
    assert [step.status for step in steps] == ["timed_out", "skipped", "ok"]


def test_time_outs_open_the_breaker_and_reach_the_monitor(run, hang, monitor):
    executor = Executor(Guard([tool("hang")]), [hang])
    statuses = [run(call("hang"), functions=executor, timeout=0.01)[0].status for _ in range(4)]
    assert statuses == ["timed_out"] * 3 + ["failed"]
    assert executor.guard.breaker_state("hang") == "open"
    assert [event.result.findings[0].keyword for event in monitor("call")[:3]] == ["TimeoutError"] * 3


def test_a_hung_sync_tool_behind_an_executor_does_not_keep_the_loop_from_closing(run):
    release, ended = threading.Event(), threading.Event()
    executor = Executor(Guard([tool("hang")]), {"hang": lambda: (release.wait(30), ended.set())})
    (step,) = run(call("hang"), functions=executor, timeout=0.1)
    assert (step.status, ended.is_set()) == ("timed_out", False)
    release.set()


@pytest.mark.parametrize("tools", [FUNCTIONS, Executor(Guard({"a": {}, "b": {}}), FUNCTIONS)])
def test_the_call_that_a_length_stop_cut_off_does_not_run(tools):
    steps = Scheduler(tools).run([call("a"), call("b")], finish_reason="max_tokens")
    assert [step.status for step in steps] == ["ok", "failed"]
    assert "cut off" in steps[1].feedback


def test_results_may_be_models_or_json_text_and_tools_async(run):
    class User(pydantic.BaseModel):
        id: int

    async def user():
        return User(id=7)

    functions = {"user": user, "text": lambda: '{"ids": ["$user.id"]}', "a": echo}
    steps = run(call("user"), call("text"), call("a", x="$user.id", y="$text.ids.0"), functions=functions)
    assert steps[2].value == {"x": 7, "y": "$user.id"}


def test_an_executor_checks_the_filled_in_call(run):
    executor = Executor(Guard([tool("a", x="string"), tool("b", n="integer")]), FUNCTIONS)
    steps = run(call("a", x="seven"), call("b", n="$a.x"), functions=executor)
    assert [step.status for step in steps] == ["ok", "failed"]
    assert "integer" in steps[1].feedback


def test_calls_of_one_turn_are_no_retries_however_late_they_start(run, monitor):
    executor = Executor(Guard([tool("a", n="integer")]), {"a": lambda n: "Error: not found"})
    with toolvitals.run():
        steps = run(*[call("a", n=n) for n in range(8)], functions=executor, concurrency=1)
    assert [step.feedback for step in steps] == ["Error: not found"] * 8
    assert len({event.turn for event in monitor("call")}) == 1


def test_a_long_chain_does_not_recurse(run):
    chain = [call("a", f"c{n}", x=f"$c{n + 1}.x") for n in range(1_100)]
    assert run(*chain, call("fail", "c1100"))[0].status == "skipped"


def test_the_monitor_hears_of_a_cycle(monitor):
    Scheduler(FUNCTIONS).run([call("a", x="$b.x"), call("b", x="$a.x")])
    assert [[f.kind for f in event.findings] for event in monitor("call")] == [["dependency_error"]] * 2
    assert [(event.part, event.values["calls"]) for event in monitor("effect")] == [("scheduler", 2)]
