"""What the runner hands to the pages: a store to read, and a way to act."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from streamlit import config

from toolvitals.events import ActionEvent, LabelEvent

if TYPE_CHECKING:
    from toolvitals_store import Store

Act = Callable[[ActionEvent | LabelEvent], object]

_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "type",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "runner.magicEnabled": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
}


@dataclass(frozen=True)
class Backend:
    store: "Store"
    act: Act
    url: str
    timezone: str


_backend: Backend | None = None


def configure(store: "Store", act: Act, *, url: str = "http://127.0.0.1:8787", timezone: str = "UTC") -> None:
    """Call once, before `streamlit.App(SCRIPT)` is built.

    `act` returns once the event is in the log, and raises otherwise. `url` is where agents send events.
    """
    global _backend
    _backend = Backend(store, act, url, timezone)
    for name, value in _OPTIONS.items():
        config.set_option(name, value)


def backend() -> Backend:
    if _backend is None:
        raise RuntimeError("Start the dashboard with `toolvitals up` or `toolvitals dashboard`.")
    return _backend
