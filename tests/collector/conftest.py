import logging
import os

import pytest

import toolvitals
from tests.providers import FakeProvider


class Recorded(toolvitals.MemoryTransport):
    def of(self, kind):
        assert toolvitals.flush(60)
        return self.calls if kind == "call" else [event for event in self.events if event.kind == kind]


@pytest.fixture(autouse=True)
def clean_process(monkeypatch, caplog):
    for name in [name for name in os.environ if name.startswith("TOOLVITALS_")]:
        monkeypatch.delenv(name)
    caplog.set_level(logging.DEBUG, "toolvitals")
    yield
    toolvitals.shutdown(0.1)


@pytest.fixture
def start():
    """Calls init() with a new in-memory transport, and checks at the end that nothing was lost."""
    started = []

    def start(**options):
        started.append(Recorded())
        toolvitals.init(transport=started[-1], **options)
        return started[-1]

    yield start
    assert toolvitals.flush(60)
    assert [event for each in started for event in each.events if event.kind == "loss"] == []


@pytest.fixture
def seen(start):
    return start()


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        yield provider
