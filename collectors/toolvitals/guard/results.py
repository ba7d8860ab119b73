"""Judging what a tool gave back."""

from typing import Any

from toolvitals.checks.arguments import parse_json
from toolvitals.checks.blame import is_outage
from toolvitals.checks.result import check_result
from toolvitals.checks.toolset import Tool
from toolvitals.findings import BAD_RESULT, RESULT_FAILURES, Finding
from toolvitals.formats.model import UNKNOWN, RawResult
from toolvitals.text import to_json


def raw_result(result: Any, error: object, tool: Tool | None) -> RawResult:
    if isinstance(error, BaseException):
        return RawResult(str(error) or type(error).__name__, is_error=True, error_type=type(error).__name__)
    if error not in (None, False):
        return RawResult(result if error is True else error, is_error=True)
    if isinstance(result, RawResult):
        return result
    # An output schema describes the JSON that a model, a dataclass or a date becomes.
    described = tool and tool.output_schema and not isinstance(result, str)
    return RawResult(result, is_error=False, structured=_as_json(result) if described else UNKNOWN)


def failures(result: RawResult, tool: Tool | None) -> list[Finding]:
    return [finding for finding in check_result(result, tool) if finding.kind in RESULT_FAILURES]


def shows_outage(findings: list[Finding]) -> bool:
    """The call failed, and not through its arguments."""
    return any(f.kind == BAD_RESULT or is_outage(f.keyword, f.got) for f in findings)


def _as_json(value: Any) -> Any:
    try:
        return parse_json(to_json(value))
    except ValueError:
        return UNKNOWN
