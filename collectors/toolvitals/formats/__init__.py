"""Providers' wire formats, read by pure functions into one neutral model. Start at `providers`."""
