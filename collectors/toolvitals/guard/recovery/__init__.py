"""The recovery loop around a model call."""

from toolvitals.guard.recovery.loop import ModelCallFailed, RecoveryLoop
from toolvitals.guard.recovery.progress import LoopResult

__all__ = ["LoopResult", "ModelCallFailed", "RecoveryLoop"]
