"""The Kafka side: gateway, workers and the bridge of `up --kafka`."""
