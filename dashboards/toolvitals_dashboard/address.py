"""The URL holds the filters and the selection; widgets and links only read and change it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st

SLICES = ("model", "prompt_version", "release", "variant")
PERIOD = ("range", "from", "to")
_CARRIED = ("agent", "environment", *SLICES, *PERIOD, "refresh")


def get(name: str) -> str:
    return st.query_params.get(name, "")


def _query(base: Mapping[str, object], changes: Mapping[str, object]) -> str:
    return urlencode({name: value for name, value in {**base, **changes}.items() if value})


def enter(path: str) -> None:
    st.session_state["path"] = path


def pin(agent: str, environment: str) -> None:
    """Make links name the agent on show, where the URL left the choice to the page."""
    st.session_state["pinned"] = {"agent": agent, "environment": environment}


def pinned() -> dict[str, str]:
    return dict(st.session_state.get("pinned", {}))


def link(page: str, **changes: object) -> str:
    """To a page, with the same filters."""
    carried = {name: get(name) for name in _CARRIED} | pinned()
    if "agent" in changes and any(changes.get(name) != value for name, value in pinned().items()):
        carried |= dict.fromkeys(SLICES, "")
    return f"./{page}?{_query(carried, changes)}".removesuffix("?")


def here(**changes: object) -> str:
    """To this page, with another selection."""
    return f"?{_query(st.query_params.to_dict() | pinned(), changes)}"


def change(changes: Mapping[str, object]) -> None:
    values = st.query_params.to_dict() | dict(changes)
    st.query_params.from_dict({name: str(value) for name, value in values.items() if value})


def bind(
    name: str, value: object, resets: Sequence[str] = (), encode: Callable[[Any], object] = str
) -> tuple[str, Callable[[], None]]:
    """The key and callback of a widget that shows `value` and writes its changes to the URL."""
    # Each page has widgets of its own, which would not show a value that was set for another page's.
    key = f"url-{name}-{st.session_state['path']}"
    # Setting it on every refresh would wipe what the reader is typing.
    if st.session_state.get(key) != value:
        st.session_state[key] = value
    return key, lambda: change({**dict.fromkeys(resets), name: encode(st.session_state[key])})


def select(
    label: str,
    name: str,
    options: Mapping[str, str],
    *,
    default: str = "",
    resets: Sequence[str] = (),
    width: int = 180,
) -> str:
    """A drop-down of values and their labels. A value in the URL that is not among them is added."""
    value = get(name) or default
    labels = {**options, value: options.get(value, value)}
    key, on_change = bind(name, value, resets)
    st.selectbox(
        label, list(labels), format_func=labels.__getitem__, key=key, on_change=on_change, width=width
    )
    return value


def search(label: str, name: str, *, placeholder: str, resets: Sequence[str] = ()) -> str:
    key, on_change = bind(name, get(name), resets)
    st.text_input(label, key=key, type="search", placeholder=placeholder, on_change=on_change)
    return get(name).strip()
