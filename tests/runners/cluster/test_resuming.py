from tests.runners.traffic import AGENT_TOKEN, OPERATOR_TOKEN, runs


def test_the_checkpoint_and_not_kafka_says_where_to_resume(cluster):
    cluster.env["TOOLVITALS_KAFKA__PARTITIONS"] = "1"
    gateway, worker = cluster.start("gateway", "worker")
    gateway.send(runs("客服", 100), AGENT_TOKEN)
    cluster.wait_for(lambda: gateway.get("/v1/report", token=OPERATOR_TOKEN).status == 200)
    worker.stop()

    # As after restoring a backup: Kafka's committed offset is ahead of the store.
    for table in ("calls", "checkpoints"):
        cluster.store.database.execute(f"TRUNCATE TABLE {table}")
    cluster.link.state = "broken"
    [worker] = cluster.start("worker")
    gateway.send(runs("客服", 50, first=100), AGENT_TOKEN)
    cluster.wait_for(lambda: "not available" in worker.get("/healthz", token=OPERATOR_TOKEN).data.decode())
    cluster.link.state = "open"
    cluster.wait_for(lambda: cluster.count() == 150)

    # A late claim by a worker that has long lost the partition must not leave it without an owner.
    [(log,)] = cluster.sql("SELECT DISTINCT substring(name, 7) FROM $db.marks WHERE name LIKE 'epoch:%'")
    cluster.store.claim(log)
    gateway.send([{"kind": "action", "id": "1", "action": "delete_run", "target": "none"}], OPERATOR_TOKEN)
    cluster.wait_for(lambda: "has taken over" in worker.output())
    gateway.send(runs("客服", 50, first=150), AGENT_TOKEN)
    cluster.wait_for(lambda: cluster.count() == 200)
