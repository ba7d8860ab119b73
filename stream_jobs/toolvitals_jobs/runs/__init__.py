"""The run stage: duplicates, pairing, retries, storms, overuse and states."""
