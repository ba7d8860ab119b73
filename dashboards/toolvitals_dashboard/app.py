"""The script that Streamlit runs for every visit and click."""

from toolvitals_dashboard.frame import serve

serve()
