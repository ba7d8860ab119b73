"""Sending incidents and digests to Slack and to webhooks."""

from toolvitals_jobs.alerts.dispatcher import Dispatcher
from toolvitals_jobs.alerts.settings import AlertSettings, Route

__all__ = ["AlertSettings", "Dispatcher", "Route"]
