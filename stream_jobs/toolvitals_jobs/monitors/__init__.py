"""The agent stage: monitors of every metric, and the incidents they raise."""

from toolvitals_jobs.monitors.stage import AgentStage

__all__ = ["AgentStage"]
