import re
import signal

from tests.servers import Server, wait_for
from toolvitals.findings import STATES


def test_the_demo_shows_an_incident_its_hint_a_breaker_and_every_state():
    with Server("demo", "--port", 0) as demo:
        assert "simulated" in demo.output()
        wait_for(lambda: "hours of history" in demo.output(), explain=demo.output)
        report = demo.report()
        assert report["losses"] == {}
        assert set(report["states"]) == set(STATES)
        (incident,) = report["incidents"]
        assert (incident["agent"], incident["metric"]) == ("travel-booker", "param_compliance")
        assert {"gpt-4o-2024-11-20", "date"} <= {cause["value"] for cause in incident["causes"]}
        for line in ("A hint from the fleet", "breaker is open", "has recovered"):
            wait_for(lambda line=line: line in demo.output(), explain=demo.output)
        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(60) == 0
        assert not re.search("Traceback|WARNING|ERROR", demo.output())
