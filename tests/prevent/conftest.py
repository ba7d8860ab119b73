import pytest

import toolvitals


@pytest.fixture
def monitor():
    """A function that gives the events of one kind that the collector has sent."""
    memory = toolvitals.MemoryTransport()
    toolvitals.init(agent="shop", transport=memory)

    def sent(kind):
        toolvitals.flush()
        return [event for event in memory.events if event.kind == kind]

    yield sent
    toolvitals.shutdown()
