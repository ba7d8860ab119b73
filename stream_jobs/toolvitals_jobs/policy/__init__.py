"""The monitor's end of the guard: the fleet policy, and checks for agents in other languages."""

from toolvitals_jobs.policy.settings import PolicySettings
from toolvitals_jobs.policy.stage import PolicyStage

__all__ = ["PolicySettings", "PolicyStage"]
