"""One failure rate under clustered simulation: each detector's false alarms, and the stage's delays."""

from itertools import islice
from math import inf, log
from statistics import median

from benchmarks.detection.peers import PEERS, Oracle, RunAware
from benchmarks.detection.units import calls
from benchmarks.figures import verdict
from tests.monitors.traffic import ErrorsOnly, runs

CHANGE_AT, LONGEST, NULL_STREAM = 5000, 20_000, 50_000
SCENARIOS = {
    ".95 to .90": (0.05, 0.10, 0),
    ".95 to .85": (0.05, 0.15, 0),
    ".99 to .95": (0.01, 0.05, 0),
    ".80 to .70": (0.20, 0.30, 0),
    "ramp": (0.05, 0.15, 10_000),
}


def stream(seed, before, after=None, ramp=0):
    """(failed, run name, step, in a storm). A run keeps the rate with which it began."""
    for run in runs(seed):
        rate = before
        if after and run.began >= CHANGE_AT:
            rate += (after - before) * (min((run.began - CHANGE_AT) / ramp, 1) if ramp else 1)
        storm = run.step in run.storm
        yield storm or run.draws("", rate), run.name, run.step, storm


def oracle_for(scenario, threshold):
    before, after, ramp = SCENARIOS[scenario]
    return Oracle(before, 0.10 if ramp else after, threshold)


def false_alarms(streams):
    """Returns the oracle's threshold for each scenario, matched to the product's false alarms."""
    print(f"False alarms per million calls of one detector, {streams * NULL_STREAM:,} calls at each accuracy")
    ours, oracles = [], {}
    for rate in (0.05, 0.01, 0.20):
        makers = {"toolvitals": RunAware} | PEERS
        alarms = dict.fromkeys([*makers, *(name for name in SCENARIOS if SCENARIOS[name][0] == rate)], 0)
        few = max(streams // 4, 1)
        for seed in range(streams):
            points = list(islice(stream(1_000_000 + seed, rate), NULL_STREAM))
            for name in alarms if seed < few else ["toolvitals"]:
                judge = makers[name]() if name in makers else oracle_for(name, 5)
                found = sum(judge(x, run) for x, run, _, storm in points if name in makers or not storm)
                alarms[name] += found * 1e6 / NULL_STREAM / (streams if name == "toolvitals" else few)
        ours.append(alarms["toolvitals"])
        oracles |= {name: alarms[name] for name in alarms.keys() - makers.keys()}
        peers = ", ".join(f"{name} {alarms[name]:.0f}" for name in PEERS)
        verdict(f"{1 - rate:.0%} accuracy", f"{ours[-1]:.1f}; {peers}", "at most 2", ours[-1] <= 2)
    # With too few calls to see a false alarm, the oracle must not be held to none.
    matched = max(sum(ours) / len(ours), 1.0)
    print(f"  The oracle is matched to {matched:.1f}.")
    return {name: 5 + log(max(found, 1) / matched) for name, found in oracles.items()}


def delays(seeds, thresholds):
    print(f"Median delay over {seeds} seeds, also in hours at 700 calls a day")
    for scenario, rates in SCENARIOS.items():
        found = {name: [] for name in ("toolvitals", "oracle", *PEERS)}
        for seed in range(seeds):
            stage = ErrorsOnly()
            judges = {name: make() for name, make in PEERS.items()}
            judges |= {"toolvitals": stage, "oracle": oracle_for(scenario, thresholds[scenario])}
            points = islice(stream(seed, *rates), CHANGE_AT + LONGEST)
            for position, (failed, run, step, storm) in enumerate(points):
                for name, judge in list(judges.items()):
                    if judge is stage:
                        alarm = stage(failed, run, step)
                    else:
                        alarm = not (storm and name == "oracle") and judge(failed, run)
                    if alarm and position >= CHANGE_AT:
                        found[name].append(position - CHANGE_AT)
                        del judges[name]
                if not judges:
                    break
            for name in judges:
                found[name].append(inf)
        ours, oracle = median(found["toolvitals"]), median(found["oracle"])
        others = ", ".join(f"{name} {median(found[name]):,.0f}" for name in ("oracle", *PEERS))
        figure = f"{calls(ours)}; {others}; {ours / oracle:.2f} times the oracle's"
        verdict(scenario, figure, "at most 1.75", ours <= 1.75 * oracle)
