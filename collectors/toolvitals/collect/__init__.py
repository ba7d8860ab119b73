"""Turning what an agent does into events, and getting them out of the process."""
