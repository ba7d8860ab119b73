import runpy

from tests.corpus import ROOT
from tests.prevent.histories import assert_valid, calls_in, results_in
from tests.providers import FakeProvider, Say


def respond(body):
    """The small model never finds the parameter's name; its fallback plans dependent calls."""
    results = results_in("openai", body["messages"])
    if body["model"] == "gpt-4o-mini":
        return Say(calls=[("find_customer", {"who": "ana@example.com"})])
    if any("Lyon" in result for result in results):
        return Say("It is at the Lyon depot.")
    if any("PK-9931" in result for result in results):
        return Say(calls=[("functions.track_parcel", "{'parcel': 'PK-9931'}")])
    return Say(
        calls=[
            ("latest_order", {"customer_id": "$find_customer.id"}),
            ("find_customer", {"email": "ana@example.com"}),
        ]
    )


def test_the_joined_example(monitor, monkeypatch):
    with FakeProvider(respond) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url + "/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        example = runpy.run_path(str(ROOT / "examples" / "joined_guard.py"))
        result = example["answer"]("Where is the latest order of ana@example.com?")

    assert (result.status, result.text, result.model) == ("done", "It is at the Lyon depot.", "gpt-4o")
    assert [body["model"] for body in provider.requests] == ["gpt-4o-mini"] * 4 + ["gpt-4o"] * 3
    first, last = provider.requests[0], provider.requests[-1]
    assert "search_recipes" not in str(first["tools"])
    assert last["tools"][:4] == first["tools"]
    assert_valid("openai", last["messages"])
    assert calls_in("openai", last["messages"]) == [
        ("latest_order", {"customer_id": "C-17"}),
        ("find_customer", {"email": "ana@example.com"}),
        ("track_parcel", {"parcel": "PK-9931"}),
    ]
    assert results_in("openai", last["messages"])[1] == "[shortened] id: C-17"
    assert {event.part for event in monitor("effect")} >= {"router", "scheduler", "compression", "recovery"}
    calls = monitor("call")
    assert [call.guard.blocked for call in calls] == [True] * 4 + [False] * 3
    assert len({call.run for call in calls}) == 1
