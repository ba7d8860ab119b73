"""The Streamlit dashboard. A runner calls `configure`, then serves `SCRIPT`."""

from pathlib import Path

from toolvitals_dashboard.backend import configure

SCRIPT = Path(__file__).with_name("app.py")

__all__ = ["SCRIPT", "configure"]
