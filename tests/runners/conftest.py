import pytest

from tests.servers import up

SMALL_LIMITS = "[limits]\nrequest_mib = 1\ndecompressed_mib = 2\nevents_per_request = 2000"


@pytest.fixture(scope="session")
def open_server(tmp_path_factory):
    """`up` on loopback with no tokens. Tests share it, each with an agent of its own."""
    with up(tmp_path_factory.mktemp("data"), config=SMALL_LIMITS) as server:
        yield server
