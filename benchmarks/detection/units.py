"""Delays in words."""

from math import inf


def calls(delay):
    """Also in hours at 700 calls a day."""
    return "missed" if delay == inf else f"{delay:,.0f} calls, {delay / 700 * 24:.1f} h"
