"""Printing a figure beside its target."""

from math import inf


def verdict(label, figure, target, met):
    print(f"  {label}: {figure} (target {target}): {'met' if met else 'MISSED'}", flush=True)


def calls(delay):
    return "missed" if delay == inf else f"{delay:,.0f} calls, {delay / 700 * 24:.1f} h"
