"""The server side: ingest, stages, alerts, runners and the command line."""
