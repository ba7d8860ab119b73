"""Two-sided change in a rate, by river's ADWIN. It is fed each run's first failure only."""

from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from itertools import accumulate
from typing import TYPE_CHECKING, Final, cast

if TYPE_CHECKING:
    from river.drift import ADWIN

_MAX_BLOCKS: Final = 1000
_DELTA: Final = 1e-5


@cache
def _adwin_class() -> "type[ADWIN]":
    """Importing `river.drift` takes a second, for SciPy and data sets that ADWIN does not use."""
    package = find_spec("river.drift")
    assert package is not None
    spec = PathFinder.find_spec("river.drift.adwin", package.submodule_search_locations)
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return cast("type[ADWIN]", module.ADWIN)


class Trend:
    """ADWIN's own state is opaque, so its input is what is saved, and it is rebuilt from that."""

    def __init__(self, blocks: list[float]) -> None:
        self._load(blocks)

    def update(self, failures: float) -> float:
        """Take the failures of one block. Returns a number above 0 on a rise, below 0 on a fall, else 0."""
        if len(self.blocks) == _MAX_BLOCKS:
            self._load(self.blocks[_MAX_BLOCKS // 2 :])
        self.blocks.append(failures)
        self._adwin.update(failures)
        if not self._adwin.drift_detected:
            return 0.0
        # ADWIN does not say where it cut. The running sum of deviations turns there.
        mean = sum(self.blocks) / len(self.blocks)
        change = -max(accumulate(block - mean for block in self.blocks), key=abs)
        self._load([])
        return change

    def _load(self, blocks: list[float]) -> None:
        self.blocks = blocks
        self._adwin = _adwin_class()(delta=_DELTA, clock=2)
        for failures in blocks:
            self._adwin.update(failures)
