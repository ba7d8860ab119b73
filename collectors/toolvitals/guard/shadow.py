"""Shadow mode: the decision is recorded, and the call goes ahead as the model sent it."""

from collections.abc import Callable
from dataclasses import replace

from toolvitals.checks.arguments import read_arguments
from toolvitals.findings import Finding
from toolvitals.formats.model import RawCall
from toolvitals.guard.decision import EXECUTE, Call, Decision
from toolvitals.guard.traffic import Permit


def as_sent(
    decision: Decision, sent: RawCall, run_id: str | None, abandon: Callable[[Call], None]
) -> Decision:
    if len(decision.calls) == 1 and not decision.repairs and decision.calls[0].name == sent.name:
        permit = decision.calls[0]._permit
    else:
        # What runs is not what the guard would have run, so its outcome must teach the guard nothing.
        permit = Permit(run_id)
        for call in decision.calls:
            abandon(call)
    shadow = replace(decision, action=EXECUTE, calls=[], feedback="", ends_run=False, would=decision.action)
    arguments = read_arguments(sent.arguments)
    if isinstance(arguments, Finding):
        # With no guard this could not have run either.
        shadow.refuse("schema", f"Not run: {arguments.message}.")
    else:
        shadow.calls = [Call(sent.name, arguments, sent.id, permit)]
    return shadow
