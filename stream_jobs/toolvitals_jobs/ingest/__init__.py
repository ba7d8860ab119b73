"""Getting events out of files, requests and spans."""
