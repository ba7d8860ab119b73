"""Choosing which tools to offer."""

from toolvitals.guard.routing.router import Offer, ToolRouter

__all__ = ["Offer", "ToolRouter"]
