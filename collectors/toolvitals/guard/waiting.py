"""Crossing between sync and async code."""

import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

Ending = tuple[Any, Exception | None]
"""What a tool returned, or what it raised."""


def wait_for(value: Any) -> Any:
    """The value that a sync or async function returned."""
    if not inspect.isawaitable(value):
        return value
    import asyncio

    async def result() -> Any:
        return await value

    return asyncio.run(result())


def in_thread(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Not a pool: that would keep the process alive for a tool that never returns."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


def run_tool(function: Callable[..., Any], arguments: dict[str, Any]) -> Ending:
    try:
        return wait_for(function(**_copy(arguments))), None
    except Exception as error:
        return None, error


async def arun_tool(function: Callable[..., Any], arguments: dict[str, Any]) -> Ending:
    """A sync tool runs in a thread, so that it does not hold up the loop."""
    import asyncio

    def start() -> Ending:
        # The error travels as a value: a future that is handed StopIteration never completes.
        try:
            return function(**_copy(arguments)), None
        except Exception as error:
            return None, error

    is_async = inspect.iscoroutinefunction(function)
    value, error = start() if is_async else await asyncio.wrap_future(in_thread(start))
    try:
        return (await value if inspect.isawaitable(value) else value), error
    except Exception as raised:
        return None, raised


def _copy(value: Any) -> Any:
    """A tool may sort or empty what it is given. The history and a retry need the call as it was."""
    if type(value) is dict:
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if type(value) is list else value
