"""The checks of one result."""

import re
from typing import Any

from toolvitals.checks.arguments import parse_json
from toolvitals.checks.failure_text import reported_failure, text_of
from toolvitals.checks.toolset import Tool
from toolvitals.findings import BAD_FORMAT, BAD_RESULT, SUSPECTED_ERROR, TOOL_ERROR, Finding
from toolvitals.formats.model import UNKNOWN, RawResult
from toolvitals.text import clean

# pydantic declares `date-time` and `time`, which need an offset, and then writes local times without one.
_LOCAL_TIME = re.compile(r'"(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d(?:\.\d+)?"')


def check_result(result: RawResult, tool: Tool | None = None) -> list[Finding]:
    if result.is_error:
        protocol = result.error_type == "protocol"
        return [
            Finding(
                kind=TOOL_ERROR,
                keyword=clean(result.error_type, 100),
                message="the server answered with a protocol error" if protocol else "the tool failed",
                got="" if result.content is UNKNOWN else clean(text_of(result.content), 2_000),
            )
        ]
    if result.content is not UNKNOWN and (text := reported_failure(result.content)) is not None:
        return [Finding(kind=SUSPECTED_ERROR, message="the result reports a failure", got=clean(text, 2_000))]
    return _check_output(result, tool) if tool else []


def _check_output(result: RawResult, tool: Tool) -> list[Finding]:
    schema = tool.output_schema
    if isinstance(schema, Finding):
        return [schema]
    value: Any = result.content if result.structured is UNKNOWN else result.structured
    if schema is None or value is UNKNOWN:
        return []
    try:
        findings = schema.check(value)
        if findings and isinstance(value, str | list) and result.structured is UNKNOWN:
            # Text, or blocks of it, may hold the value as JSON.
            findings = schema.check(_decoded(text_of(value)))
    except ValueError:
        return []  # Not a JSON value, so the schema says nothing about it.
    return [f.model_copy(update={"kind": BAD_RESULT}) for f in findings if not _is_local_time(f)]


def _is_local_time(finding: Finding) -> bool:
    is_time = finding.kind == BAD_FORMAT and finding.keyword in ("date-time", "time")
    return is_time and _LOCAL_TIME.fullmatch(finding.got) is not None


def _decoded(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError:
        return text
