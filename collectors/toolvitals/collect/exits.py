"""Carrying the collector through forks, and emptying it however the process ends."""

import atexit
import os
import signal
import sys
import threading
from typing import Final

from toolvitals.collect import state

EXIT_SECONDS: Final = 5.0
_paused = threading.local()


def close_at_exit() -> None:
    # A pool's signal often comes just as its worker begins to leave anyway.
    if in_pool := signal.getsignal(signal.SIGTERM) is _terminated and _on_main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    collector, state.collector = state.collector, None
    if collector:
        collector.close(EXIT_SECONDS)
    if in_pool:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def flush_when_worker_ends() -> None:
    """The children of `multiprocessing` leave through `os._exit`, or are terminated by their pool."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return
    from multiprocessing.util import Finalize

    Finalize(None, close_at_exit, exitpriority=0)
    if (
        "PoolWorker" in multiprocessing.current_process().name
        and _on_main_thread()
        and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    ):
        signal.signal(signal.SIGTERM, _terminated)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _terminated(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_DFL)
    close_at_exit()
    signal.raise_signal(number)


def _before_fork() -> None:
    lock = state.collector.worker.busy if state.collector else None
    _paused.lock = lock if lock and lock.acquire(timeout=2) else None


def _in_parent() -> None:
    if _paused.lock:
        _paused.lock.release()


def _in_child() -> None:
    if state.collector:
        state.collector.start_afresh()


atexit.register(close_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
