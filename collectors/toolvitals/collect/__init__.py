"""Turning what an agent does into events, and getting them out of the process."""

from toolvitals.collect.state import active, current_run

__all__ = ["active", "current_run"]
