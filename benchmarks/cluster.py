"""Workers behind real Kafka: CPU time for each call with one and two of them, and time until queryable.

ClickHouse is the tests' HTTP front on chdb, unless TOOLVITALS_TEST_CLICKHOUSE names a server.
Arguments: any of cost, latency. Both by default.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks.figures import verdict
from benchmarks.traffic import Load, event_bodies, events
from scripts.local_kafka import Broker, missing_programs
from tests.runners.cluster.parts import Cluster, clickhouse_server, held_partitions
from tests.runners.traffic import AGENT_TOKEN, OPERATOR_TOKEN

RATE, SECONDS, SENDS_A_SECOND = 1_000, 20, 10


def start(cluster, workers):
    gateway, *started = cluster.start("gateway", *["worker"] * workers)
    cluster.wait_for(lambda: {held_partitions(worker) for worker in started} == {4 // workers})
    return gateway, started


def post(gateway, body):
    while (answer := gateway.post("/v1/events", body, token=AGENT_TOKEN)).status in (429, 503):
        time.sleep(0.2)
    assert answer.status == 200, answer.data


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def cost(kafka, clickhouse):
    load = Load(calls=120_000, agents=8)
    bodies = event_bodies(load)
    print(f"{load.calls:,} calls with their results from {load.agents} agents, on 4 partitions")
    for count in (1, 2):
        with Cluster(kafka, clickhouse) as cluster:
            gateway, workers = start(cluster, count)
            children = [(child, " ".join(child.cmdline())) for child in psutil.Process().children()]
            parts = {
                "workers": [psutil.Process(worker.process.pid) for worker in workers],
                "gateway": [psutil.Process(gateway.process.pid)],
                "ClickHouse": [child for child, command in children if "clickhouse_front" in command],
                "Kafka": [child for child, command in children if "kafka.Kafka" in command],
            }
            before = {name: cpu_seconds(processes) for name, processes in parts.items()}
            for body in bodies:
                post(gateway, body)
            cluster.wait_for(
                lambda g=gateway: g.get("/v1/incidents", token=OPERATOR_TOKEN).status == 200, 900
            )
            spent = {name: cpu_seconds(found) - before[name] for name, found in parts.items() if found}
            assert cluster.count() == load.calls
            rate = load.calls / spent["workers"]
            verdict(f"{count} worker(s)", f"{rate:,.0f} calls per CPU-second", "15,000", rate >= 15_000)
            print(
                "    µs a call:", ", ".join(f"{name} {s / load.calls * 1e6:.1f}" for name, s in spent.items())
            )
            print("    resident MB of each worker:", [p.memory_info().rss >> 20 for p in parts["workers"]])


def latency(kafka, clickhouse):
    """Each request is tagged through `task`; it is queryable once a query finds all of its calls."""
    size, requests = RATE // SENDS_A_SECOND, SECONDS * SENDS_A_SECOND
    calls = [event for event in events(Load(calls=size * requests)) if event["kind"] == "call"]
    for number, call in enumerate(calls):
        call["task"], call["time"] = str(number // size), None
    bodies = [json.dumps(calls[at : at + size]).encode() for at in range(0, len(calls), size)]
    sent, seen = {}, {}
    with Cluster(kafka, clickhouse) as cluster, ThreadPoolExecutor(8) as senders:
        gateway, _ = start(cluster, 1)
        post(gateway, json.dumps([{"kind": "run_end", "run": "warm-up"}]).encode())
        began = time.monotonic() + 1

        def send(number):
            sent[number] = began + number / SENDS_A_SECOND
            time.sleep(max(0, sent[number] - time.monotonic()))
            post(gateway, bodies[number])

        def all_seen():
            found = cluster.sql(f"SELECT task FROM $db.calls FINAL GROUP BY task HAVING count() = {size}")
            for (task,) in found:
                seen.setdefault(int(task), time.monotonic())
            return len(seen) == requests

        sending = senders.map(send, range(requests))
        cluster.wait_for(all_seen, 600, pause=0.1)
        list(sending)
    cuts = statistics.quantiles([seen[number] - sent[number] for number in sent], n=20)
    figure = f"p50 {cuts[9]:.2f} s, p95 {cuts[18]:.2f} s (load average {psutil.getloadavg()[0]:.1f})"
    verdict(f"sent to queryable at {RATE:,} calls a second", figure, "p95 2 s", cuts[18] <= 2)


def main():
    parts = {part.__name__: part for part in (cost, latency)}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if not (kafka := os.environ.get("TOOLVITALS_TEST_KAFKA")):
            if missing := missing_programs():
                print(f"skipped: running Kafka needs {' and '.join(missing)}")
                return
            broker = Broker(folder / "kafka").start()
            stack.callback(broker.kill)
            kafka = broker.address
        clickhouse = stack.enter_context(clickhouse_server(folder / "clickhouse"))
        for name in sys.argv[1:] or parts:
            parts[name](kafka, clickhouse)


if __name__ == "__main__":
    main()
