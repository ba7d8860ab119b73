from itertools import count

import pytest


@pytest.fixture
def save(tmp_path):
    numbers = count()

    def write(data):
        path = tmp_path / f"{next(numbers)}.jsonl"
        path.write_bytes(data)
        return path

    return write
