"""Tokens a character for each part of a prompt, fitted to the usage that one model reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

PARTS: Final = ("conversation", "definitions", "results", "feedback")
Sample = Sequence[int]
"""The characters of the four parts, then the reported input tokens."""

# Typical of English prose, JSON Schema and JSON data.
_USUAL: Final = (0.23, 0.22, 0.33)
_MIN_SAMPLES: Final = 5
# How strongly the usual rates hold where the data says little, as when the tools never change.
_PULL: Final = 0.002
# Turns further off than this (images, history kept by the provider) count less.
_OUTLIER: Final = 0.05


@dataclass(frozen=True, slots=True)
class Calibration:
    rates: tuple[float, ...] = _USUAL
    """Feedback is prose, and has the conversation's rate."""
    median_error: float | None = None
    """None when there was too little to fit."""

    def tokens(self, characters: Sequence[int]) -> list[float]:
        return [rate * count for rate, count in zip((*self.rates, self.rates[0]), characters, strict=True)]


def calibrate(samples: Sequence[Sample]) -> Calibration:
    samples = [sample for sample in samples if sample[4] > 0 and any(sample[:4])]
    if len(samples) < _MIN_SAMPLES:
        return Calibration()
    import numpy as np

    table = np.array(samples, dtype=float)
    table[:, 0] += table[:, 3]
    # Each row is scaled so that a perfect fit sums to 1: the error that is minimised is relative.
    shares = table[:, :3] * _USUAL / table[:, 4:]
    scale = 1 / np.median(shares.sum(axis=1))
    shares *= scale
    factors, pull = np.ones(3), _PULL * np.sqrt(len(samples))
    for _ in range(10):
        weights = _OUTLIER / np.maximum(np.abs(shares @ factors - 1), _OUTLIER)
        weighted = shares.T * weights**2
        factors = np.linalg.solve(weighted @ shares + pull * np.eye(3), weighted.sum(axis=1) + pull)
        factors = np.maximum(factors, 0.1)
    error = float(np.median(np.abs(shares @ factors - 1)))
    return Calibration(tuple((factors * scale * _USUAL).tolist()), error)
