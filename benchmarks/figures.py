"""Printing a figure beside its target."""


def verdict(label, figure, target, met):
    print(f"  {label}: {figure} (target {target}): {'met' if met else 'MISSED'}", flush=True)
