"""Calling async functions from sync code."""

import inspect
from typing import Any


def wait_for(value: Any) -> Any:
    """The value that a sync or async function returned."""
    if not inspect.isawaitable(value):
        return value
    import asyncio

    async def result() -> Any:
        return await value

    return asyncio.run(result())
