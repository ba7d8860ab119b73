"""What the product's detector is compared with. Each takes (failed, run) and says whether it alarms."""

from collections import deque
from math import log

from river.drift import ADWIN

from toolvitals_jobs.monitors.detector import RunAwareDetector

CLUSTERING = 7 / 3


class FivePoints:
    """The last 1,000 calls are over five points worse than the first 1,000."""

    def __init__(self):
        self.window, self.failures, self.baseline = deque(), 0, None

    def __call__(self, failed, run):
        self.window.append(failed)
        self.failures += failed
        if len(self.window) > 1000:
            self.failures -= self.window.popleft()
        elif len(self.window) == 1000:
            self.baseline = self.failures
        if self.baseline is None or self.failures - self.baseline <= 50:
            return False
        self.__init__()
        return True


class StockAdwin:
    def __init__(self):
        self.adwin = ADWIN()

    def __call__(self, failed, run):
        self.adwin.update(failed)
        return self.adwin.drift_detected


class RunAware:
    def __init__(self):
        self.detector = RunAwareDetector()

    def __call__(self, failed, run):
        self.detector.update(failed, run)
        return self.detector.drift_detected


class Oracle:
    """A CUSUM that knows both rates and how runs cluster. Storms are kept from it."""

    def __init__(self, before, after, threshold):
        self.before, self.after, self.threshold = CLUSTERING * before, CLUSTERING * after, threshold
        self.runs, self.evidence = {}, 0.0

    def __call__(self, failed, run):
        calls, failures = self.runs.get(run, (0, 0))
        self.runs[run] = calls + 1, failures + failed
        if failed:
            step = (self.after + failures) / (self.before + failures)
        else:
            rest = CLUSTERING + calls - failures
            step = (rest - self.after) / (rest - self.before)
        self.evidence = max(0.0, self.evidence + log(step))
        if self.evidence <= self.threshold:
            return False
        self.evidence = 0.0
        return True


PEERS = {"five-point rule": FivePoints, "stock ADWIN": StockAdwin}
