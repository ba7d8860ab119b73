"""The examples in the source's docstrings."""

import doctest
from importlib import import_module

import pytest

from tests.corpus import ROOT

MODULES = [
    ".".join(path.relative_to(ROOT / root).with_suffix("").parts).removesuffix(".__init__")
    for root in ("collectors", "sql", "dashboards", "stream_jobs")
    for path in sorted((ROOT / root).rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_hold(name):
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted and not failed
