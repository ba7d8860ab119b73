"""Repair of a call that failed its checks. It does only what has one reading."""

from toolvitals.guard.repair.calls import Repaired, repair_call

__all__ = ["Repaired", "repair_call"]
