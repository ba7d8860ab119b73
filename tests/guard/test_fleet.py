"""The loop, closed: several agent processes and a real server."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

import toolvitals
from tests.guard.tools import TOOLS
from tests.providers import FakeProvider, Say
from tests.servers import ROOT, environment, free_port, up, wait_for

CONFIG = '[policy]\nenable = ["breaker"]\nhold_out = 0\n'


def model(request):
    """It writes dates the American way unless it is told otherwise."""
    return Say(
        calls=[("book", {"day": "2027-04-13" if "YYYY-MM-DD" in str(request["tools"]) else "04/13/2027"})]
    )


@contextmanager
def fleet_of(variables, outage, provider):
    """Three agents, each a function from a command to its answer. Only the first probes soon."""

    def talk_to(process):
        def ask(command):
            print(command, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        return ask

    with ExitStack() as stack:
        agents = []
        for breaker_seconds in (1, 600, 600):
            command = [
                sys.executable,
                "-m",
                "tests.guard.fleet_agent",
                outage,
                provider.url,
                str(breaker_seconds),
            ]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(
                subprocess.Popen(command, cwd=ROOT, env=environment(variables), **pipes)
            )
            stack.callback(process.kill)
            agents.append(talk_to(process))
        yield agents


def outage_and_recovery(agents, outage):
    """Returns the seconds from the last failure until the bystander stopped."""
    prober, unlucky, bystander = agents
    assert all(agent("stock")["ok"] for agent in agents)
    outage.touch()
    for agent in (prober, unlucky):
        assert [agent("stock") for _ in range(3)] == [{"ok": False, "ran": True, "reason": ""}] * 3
    began = time.monotonic()
    wait_for(lambda: bystander("look")["reason"] == "policy", timeout=60)
    took = time.monotonic() - began
    assert bystander("stock") == {"ok": False, "ran": False, "reason": "policy"}
    outage.unlink()
    wait_for(lambda: prober("stock")["ok"] and not bystander("look")["reason"])
    assert bystander("stock")["ok"]
    return took


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with up(tmp_path_factory.mktemp("data"), config=CONFIG) as running:
        yield running


def test_what_some_processes_meet_corrects_the_others(server, tmp_path):
    def hints():
        entries = server.get("/v1/policy", fields={"agent": "客服"}).json()["entries"]
        return [entry for entry in entries if entry["kind"] == "hint"]

    with (
        FakeProvider(model) as provider,
        fleet_of({"TOOLVITALS_URL": server.url}, tmp_path / "down", provider) as agents,
    ):
        outage_and_recovery(agents, tmp_path / "down")

        assert all(agent("book")["reason"] == "schema" for agent in agents[:2] * 3)
        (hint,) = wait_for(hints)
        assert hint["status"] == "proposed" and not agents[2]("book")["ok"]
        action = {"agent": "客服", "action": "enable_policy", "target": hint["id"]}
        assert server.post("/v1/actions", action).status == 200
        wait_for(lambda: agents[2]("book")["ok"])
        assert hint["hint"] in str(provider.requests[-1]["tools"])
        wait_for(lambda: hints()[0]["effect"]["applied"]["calls"])


def test_check_over_http(server):
    answer = server.post(
        "/v1/check", {"tools": TOOLS, "name": "get_stock", "arguments": "{sku: '螺丝'}"}
    ).json()
    assert (answer["action"], answer["calls"][0]["arguments"]) == ("execute", {"sku": "螺丝"})


def test_a_guard_works_on_with_no_server():
    toolvitals.init(url=f"http://127.0.0.1:{free_port()}", instrument=False)
    try:
        guard = toolvitals.Guard(TOOLS)
        assert guard.check("get_stock", {"sku": "A1"}).action == "execute" and guard.offer() is TOOLS
    finally:
        toolvitals.shutdown(0)
