import os

import pytest

# Before numpy loads: on a busy machine its threads spin for minutes while they wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def store():
    """An empty, migrated store on the embedded engine."""
    # Imported here, so that tests of the base install need no server extra.
    from toolvitals_store import Store

    with Store.temporary() as temporary:
        yield temporary


def pytest_collection_modifyitems(items):
    """The cluster's tests take longest, so they go first and the rest fill the other core."""
    items.sort(key=lambda item: "cluster" not in item.path.parts)
