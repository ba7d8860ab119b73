"""The runners: what moves batches and checkpoints between HTTP, the log, the pipeline and the store."""
