import pytest


@pytest.fixture
def store():
    """An empty, migrated store on the embedded engine."""
    # Imported here, so that tests of the base install need no server extra.
    from toolvitals_store import Store

    with Store.temporary() as temporary:
        yield temporary
