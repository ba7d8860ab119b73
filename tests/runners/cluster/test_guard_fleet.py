"""Guards that reach the monitor only through Kafka."""

import secrets

from tests.guard.test_fleet import CONFIG, fleet_of, outage_and_recovery
from tests.providers import FakeProvider
from tests.servers import up


def test_an_outage_in_some_processes_stops_the_others_until_it_is_over(kafka, tmp_path):
    topics, outage = {"TOOLVITALS_KAFKA__PREFIX": f"test_{secrets.token_hex(4)}"}, tmp_path / "down"
    with (
        up(tmp_path / "data", "--kafka", kafka, config=CONFIG, env=topics),
        FakeProvider() as provider,
        fleet_of({"TOOLVITALS_KAFKA": kafka, **topics}, outage, provider) as agents,
    ):
        outage_and_recovery(agents, outage)
