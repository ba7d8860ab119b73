"""Buttons that act. They send events to the agent's processor; the pages write no table."""

import logging
import time
import uuid
from typing import Any, Literal

import streamlit as st

from toolvitals.events import ActionEvent, LabelEvent
from toolvitals_dashboard.backend import backend

_log = logging.getLogger(__name__)
# The processor writes about once a second, so the pages look again often for a while.
_WATCH_SECONDS = 10


def send(event: ActionEvent | LabelEvent, done: str) -> None:
    """`done` is fixed wording."""
    try:
        backend().act(event)
    except Exception:
        _log.exception("could not send a %s", event.kind)
        st.session_state["sent"] = "Not sent, so nothing has changed. The server's log says why."
    else:
        st.session_state["sent"] = done
        st.session_state["watch_until"] = time.monotonic() + _WATCH_SECONDS


def act(agent: str, environment: str, action: str, target: str, done: str, **fields: Any) -> None:
    scope: dict[str, Any] = {"agent": agent, "environment": environment, "by": "dashboard"}
    send(ActionEvent(id=uuid.uuid4().hex, action=action, target=target, **scope, **fields), done)


def button(
    label: str,
    agent: str,
    environment: str,
    action: str,
    target: str,
    *,
    done: str,
    disabled: bool = False,
    type: Literal["primary", "secondary"] = "secondary",
) -> None:
    arguments = (agent, environment, action, target, done)
    st.button(label, key=f"{action}-{target}", on_click=act, args=arguments, disabled=disabled, type=type)


def watching() -> bool:
    return bool(time.monotonic() < st.session_state.get("watch_until", 0))


def report() -> None:
    if message := st.session_state.pop("sent", None):
        st.toast(message)
