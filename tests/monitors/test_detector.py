import random
from itertools import islice

import pytest
from river.base import DriftDetector
from river.drift import ADWIN

from tests.monitors.traffic import runs
from toolvitals_jobs.monitors.chart import Chart
from toolvitals_jobs.monitors.detector import RunAwareDetector
from toolvitals_jobs.monitors.trend import Trend


def alarms(detector, points):
    found = []
    for position, point in enumerate(points):
        detector.update(*point)
        if detector.drift_detected:
            found.append(position)
    return found


def clustered(number, rate):
    return [
        (run.draws("", rate(run.began)) or run.step in run.storm, run.name) for run in islice(runs(3), number)
    ]


def test_is_a_river_detector():
    detector = RunAwareDetector(false_alarms_per_million=5)
    assert isinstance(detector, DriftDetector)
    assert detector.clone().false_alarms_per_million == 5


def test_quiet_on_clustered_failures_where_stock_adwin_is_not():
    points = clustered(60_000, lambda _: 0.05)
    assert alarms(RunAwareDetector(), points) == []
    assert len(alarms(ADWIN(), [(failed,) for failed, _ in points])) > 5


def test_alarms_once_on_a_step():
    [position] = alarms(RunAwareDetector(), clustered(12_000, lambda began: 0.05 if began < 5000 else 0.15))
    assert 5000 < position < 6500


def test_one_endless_failing_run_is_no_drift():
    assert alarms(RunAwareDetector(), clustered(5000, lambda _: 0.02) + [(True, "卡住")] * 2000) == []


def test_calls_without_a_run_are_independent():
    rng = random.Random(1)
    points = [(rng.random() < (0.02 if at < 3000 else 0.2),) for at in range(3300)]
    assert 3000 < alarms(RunAwareDetector(), points)[0] < 3150


def test_closed_form_equals_the_recursion():
    chart = Chart(trials=[1e4, 0.0, 0.0, 0.0, 0.0, 0.0], events=[500.0, 0, 0, 0, 0, 0], sums=[7.0] * 3)
    chart.pending[0] = 40.0
    chart.hit(0)
    for odds, found in zip((1.4, 2, 7), chart.sums, strict=True):
        expected = 7.0
        for failed in [0] * 39 + [1]:
            expected = (expected + 1) * odds**failed / (1 + (odds - 1) * 500 / 10_040)
        assert found == pytest.approx(expected, rel=1e-3)


def test_adwin_rebuilt_from_its_input_goes_on_alike():
    rng = random.Random(2)
    values = [float(rng.randint(4, 9) if at < 400 else rng.randint(0, 3)) for at in range(460)]
    whole, rebuilt, changes = Trend([]), Trend([]), []
    for value in values:
        rebuilt = Trend(list(rebuilt.blocks))
        changes.append(whole.update(value))
        assert rebuilt.update(value) == changes[-1]
    assert min(changes) < 0
