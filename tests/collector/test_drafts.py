import json

import pytest

from toolvitals.checks.toolset import Toolset
from toolvitals.collect.encoding import encode_event
from toolvitals.collect.judge import Context, Judge
from toolvitals.collect.privacy import Privacy
from toolvitals.events import CallEvent
from toolvitals.formats.model import RawCall, RawResult

TOOLS = Toolset.of({"查询库存": {"type": "object", "properties": {"商品": {"type": "string"}}}})


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (RawCall("查询库存", '{"商品": "A1"}'), RawResult("12")),
        (RawCall("查询库存", '{"商品": 1, "x": "\ud800"}', "id"), RawResult("查询失败")),
        (RawCall("\ud800" * 300, '{"a": "' + "x" * 5_000), RawResult("\ud800" * 9_000, is_error=True)),
        (RawCall("查询库存"), RawResult()),
    ],
)
def test_a_draft_reads_back_as_the_validated_event(call, result):
    judge, context = Judge(Privacy("full")), Context(run="r", time=1.5, model="m")
    draft, event = (
        judge.call(call, TOOLS, context, result=judge.outcome(result, None, 2.0, draft), draft=draft)
        for draft in (True, False)
    )
    sent = encode_event(draft)
    assert CallEvent.model_validate_json(sent).model_dump() == event.model_dump()
    assert len(sent) < len(encode_event(event))
    assert json.loads(sent).keys() >= {"v", "kind", "agent", "environment", "position"}
