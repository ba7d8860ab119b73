"""Calling a tool of any kind, from sync or async code."""

import contextvars
import inspect
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import aclosing, closing, contextmanager
from typing import Any, Final

Functions = Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]]
Ending = tuple[Any, Exception | None]
"""What a tool returned, or what it raised."""

MAX_ITEMS: Final = 100_000
_checked: Final = contextvars.ContextVar[list[object] | None]("toolvitals_checked", default=None)


class LoopIsRunning(TypeError):
    """The caller's mistake, which must not be held against the tool."""


def by_name(functions: Functions) -> dict[str, Callable[..., Any]]:
    return dict(functions) if isinstance(functions, Mapping) else {f.__name__: f for f in functions}


@contextmanager
def already_checked(function: Callable[..., Any]) -> Iterator[None]:
    """Have `guard.tool` let one call of this function through.

    Calling what it wraps instead would lose a method's object, and skip the decorators above it.
    """
    token = _checked.set([getattr(function, "unguarded", None)])
    try:
        yield
    finally:
        _checked.reset(token)


def was_checked(function: Callable[..., Any]) -> bool:
    passes = _checked.get()
    return bool(passes and passes[0] is function and passes.pop())


def wait_for(value: Any) -> Any:
    """The value that a sync or async function returned."""
    if not inspect.isawaitable(value):
        return value
    import asyncio

    async def result() -> Any:
        return await value

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        if inspect.iscoroutine(value):
            value.close()
        raise LoopIsRunning(
            "an async function cannot be waited for while an event loop is running: "
            "use `await executor.arun(...)` or `await guard.aconfirm(...)`"
        )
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
        return wait_for(_start(function, arguments)), None
    except LoopIsRunning:
        raise
    except Exception as error:
        return None, error


async def arun_tool(function: Callable[..., Any], arguments: dict[str, Any]) -> Ending:
    """A sync tool runs in a thread, so that it does not hold up the loop."""
    import asyncio

    def start() -> Ending:
        # The error travels as a value: a future that is handed StopIteration never completes.
        try:
            return _start(function, arguments), None
        except Exception as error:
            return None, error

    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    value, error = start() if is_async else await asyncio.wrap_future(in_thread(start))
    try:
        return (await value if inspect.isawaitable(value) else value), error
    except Exception as raised:
        return None, raised


def _start(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """The result, or an awaitable of it. That of a generator is the list of its items."""
    value = function(**_copy(arguments))
    if inspect.isasyncgen(value):
        return _acollect(value)
    return _collect(value) if inspect.isgenerator(value) else value


def _collect(stream: Generator[Any, Any, Any]) -> list[Any]:
    items: list[Any] = []
    with closing(stream):
        for item in stream:
            _append(items, item)
    return items


async def _acollect(stream: AsyncGenerator[Any, Any]) -> list[Any]:
    items: list[Any] = []
    async with aclosing(stream):
        async for item in stream:
            _append(items, item)
    return items


def _append(items: list[Any], item: Any) -> None:
    if len(items) == MAX_ITEMS:
        raise ValueError(f"the tool yielded more than {MAX_ITEMS:,} items")
    items.append(item)


def _copy(value: Any) -> Any:
    """A tool may sort or empty what it is given. The history and a retry need the call as it was."""
    if type(value) is dict:
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if type(value) is list else value
