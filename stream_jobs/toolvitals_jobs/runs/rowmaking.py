"""Events as rows, and findings as columns."""

import re
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from msgspec import Struct

from toolvitals.events import CallEvent, GuardRecord, Outcome, TurnEvent
from toolvitals.findings import ABOUT_ARGUMENTS, FAILURES, REFUSAL, Finding
from toolvitals_store.rows import CallRow, Detail, TurnRow

_INDEX = re.compile(r"\[\d+\]")


def _same_fields(columns: tuple[str, ...], first: str, last: str) -> "itemgetter[tuple[Any, ...]]":
    """Reads a stretch of columns from an event's `vars`: several times faster than its attributes."""
    return itemgetter(*columns[columns.index(first) : columns.index(last) + 1])


_call_origin = _same_fields(CallRow.__struct_fields__, "after_user", "tools_offered")
_call_content = _same_fields(CallRow.__struct_fields__, "policy_applied", "polling")
_turn_content = _same_fields(TurnRow.__struct_fields__, "model", "builtin_calls")


class Place(Struct, gc=False):
    """What the run stage decides about a row."""

    id: int
    shard: int
    seq: int
    turn: str
    depth: int
    step: int


def call_row(event: CallEvent, place: Place, arrived: float, context_tokens: int | None) -> CallRow:
    fields = vars(event)
    origin: tuple[Any, ...] = (*_call_origin(fields), context_tokens)
    row = CallRow(*_head(fields, place, arrived), *origin, *_call_content(fields))
    row.position = event.position
    if event.findings:
        add_findings(row, event.findings)
    if event.guard:
        _add_guard(row, event.guard)
    return row


def turn_row(event: TurnEvent, place: Place, arrived: float) -> TurnRow:
    fields = vars(event)
    row = TurnRow(*_head(fields, place, arrived), *_turn_content(fields))
    if event.findings:
        row.findings = tuple(dict.fromkeys(finding.kind for finding in event.findings))
        row.details = tuple(map(_detail, event.findings))
        row.state = "refusal" if REFUSAL in row.findings else ""
    if usage := event.usage:
        row.has_usage = True
        row.input_tokens, row.output_tokens, row.reasoning_tokens = usage.input, usage.output, usage.reasoning
        row.cache_read_tokens, row.cache_write_tokens = usage.cache_read, usage.cache_write
    if prompt := event.prompt:
        row.conversation_chars, row.definition_chars = prompt.conversation, prompt.definitions
        row.result_chars, row.feedback_chars = prompt.results, prompt.feedback
        row.result_chars_by_tool = prompt.results_by_tool
    return row


def add_outcome(row: CallRow, outcome: Outcome) -> None:
    row.answered = True
    row.result_digest, row.result_size, row.latency_ms = outcome.digest, outcome.size, outcome.latency_ms
    row.result, row.result_clipped = outcome.content, outcome.clipped
    if outcome.findings:
        add_findings(row, outcome.findings)


def add_findings(row: CallRow, findings: Iterable[Finding]) -> None:
    for finding in findings:
        kind = finding.kind
        row.details += (_detail(finding),)
        if kind not in row.findings:
            row.findings += (kind,)
        if kind in FAILURES and not row.failed:
            row.failed = True
            row.error_kind = f"{kind}:{finding.keyword}" if finding.keyword else kind
        if kind in ABOUT_ARGUMENTS and not row.parameter:
            row.parameter = _INDEX.sub("[]", finding.path)


def remove_finding(row: CallRow, kind: str) -> None:
    row.findings = tuple(other for other in row.findings if other != kind)
    row.details = tuple(detail for detail in row.details if detail[0] != kind)


def milliseconds(time: float | None, arrived: float) -> int:
    return round((arrived if time is None else time) * 1000)


def _head(event: dict[str, Any], place: Place, arrived: float) -> tuple[Any, ...]:
    """The columns with which calls and turns both begin. By position, as naming them doubles the cost."""
    # fmt: off
    return (
        event["agent"], event["environment"], milliseconds(event["time"], arrived), place.id, 0, int(arrived),
        place.shard, place.seq, event["run"], place.turn, place.depth, place.step,
    )
    # fmt: on


def _detail(finding: Finding) -> Detail:
    return (finding.kind, finding.path, finding.keyword, finding.message, finding.got)


def _add_guard(row: CallRow, guard: GuardRecord) -> None:
    row.guard_action, row.guard_reason, row.ran_as = guard.action, guard.reason, guard.ran_as
    row.blocked, row.shadow = guard.blocked, guard.shadow
    row.repairs, row.confidence = guard.repairs, guard.confidence
