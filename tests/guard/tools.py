"""Schemas and shortcuts that the guard's tests share."""

import time

from toolvitals.policy import Entry, Policy

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def obj(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


STOCK = obj("sku", sku=TEXT)
TOOLS = {
    "get_stock": STOCK,
    "cached_stock": STOCK,
    "book": obj("day", day=TEXT | {"format": "date"}, seats=INTEGER),
}


def kinds(decision):
    return [finding.kind for finding in decision.findings]


def ran(decision):
    return [(call.name, call.arguments) for call in decision.calls]


def play(guard, name, arguments, result=None, error=None, run_id="r"):
    """Check a call and, if it may run, record this outcome."""
    decision = guard.check(name, arguments, run_id=run_id)
    for call in decision.calls:
        guard.record(call, result, error)
    return decision


def policy(kind, **fields):
    fields = {"id": f"{kind}:1", "status": "enabled", "expires_at": time.time() + 3600} | fields
    return Policy(entries=(Entry(kind=kind, **fields),))
