import pytest

import toolvitals


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def monitor():
    """Collects in memory; call it for the transport, flushed."""
    memory = toolvitals.MemoryTransport()
    toolvitals.init(transport=memory, instrument=False)

    def flushed():
        toolvitals.flush(60)
        return memory

    yield flushed
    toolvitals.shutdown()
