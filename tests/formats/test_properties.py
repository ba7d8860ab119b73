"""Seeded damage to good input: readers may refuse it, but never crash and never lose a neighbour."""

import copy
import json
import random
from contextlib import suppress

import pytest

from tests.corpus import files, records
from tests.formats.samples import CONVERSATIONS, GOOD, chat, lines, of_kind, read, stream_events
from tests.formats.test_files import exchanges, mcp_log
from toolvitals import wire
from toolvitals.checks.failure_text import reported_failure
from toolvitals.checks.leaks import find_leaked_calls
from toolvitals.collect.judge import Judge
from toolvitals.formats.model import FormatError
from toolvitals.formats.providers import FORMATS

JUNK = [
    None,
    True,
    -1,
    10**30,
    1.5,
    float("nan"),
    "",
    "字" * 600,
    "\ud800",
    "{",
    [],
    [None],
    [[]],
    {},
    {"": {}},
    [{}],
]


def damaged(value, rng):
    """A copy with a few values replaced or removed."""
    value = copy.deepcopy(value)
    slots, stack = [], [value]
    while stack:
        node = stack.pop()
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            slots.append((node, key))
            if isinstance(node[key], dict | list):
                stack.append(node[key])
    for node, key in rng.sample(slots, min(len(slots), rng.randint(1, 3))):
        if isinstance(node, dict) and rng.random() < 0.2:
            del node[key]
        else:
            node[key] = copy.deepcopy(rng.choice(JUNK))
    return value


@pytest.fixture(scope="module")
def originals():
    recorded = [
        record for path in files("wire") for record in records(path) if len(json.dumps(record)) < 6000
    ]
    labels = {"success": 1, "expected_tools": ["a"], "withheld_tools": {"a": 1}, "timestamp": 1773865246}
    own = [*CONVERSATIONS.values(), *exchanges("a", "x"), *mcp_log(GOOD), chat(GOOD, id="r", metadata=labels)]
    return own, recorded


@pytest.mark.parametrize("seed", range(4))
def test_damaged_records_give_valid_events_or_a_rejection(seed, originals, save):
    rng, (own, recorded) = random.Random(seed), originals
    batch = [damaged(rng.choice(rng.choice([own, recorded or own])), rng) for _ in range(700)]
    data = "".join(json.dumps(record) + "\n" for record in [*batch, chat(GOOD, id="last")])
    events, rejected = read(save(data.encode()))
    assert "last" in [end.run for end in of_kind(events, "run_end")] and 0 < len(rejected) < 350
    assert len(wire.decode(wire.encode(events))) == len(events)


def test_damaged_bytes_cost_only_their_own_line(save):
    rng, data = random.Random(0), b""
    for number in range(600):
        line = bytearray(lines(rng.choice(list(CONVERSATIONS.values()))).rstrip())
        at = rng.randrange(len(line))
        line[at : at + rng.choice([0, 1, 50, 9999])] = bytes(
            rng.choices(b'{}[]"\\,: \xff', k=rng.randrange(3))
        )
        data += line + b"\n" + lines(chat(GOOD, id=f"kept-{number}"))
    events, rejected = read(save(data))
    assert sum(end.run.startswith("kept-") for end in of_kind(events, "run_end")) == 600
    assert len(rejected) > 300 and all(rejection.line % 2 for rejection in rejected)


@pytest.mark.parametrize("name", FORMATS)
def test_damaged_streams_raise_only_format_errors(name, originals):
    rng, judged = random.Random(name), 0
    streams = [r["response_events"] for r in originals[1] if r["format"] == name and "response_events" in r]
    parts = [{"functionCall": {"name": "a", "partialArgs": [{"jsonPath": "$.a[0]", "stringValue": "x"}]}}]
    ours = [{"candidates": [{"content": {"parts": parts}}]}] if name == "gemini" else None
    streams.append(ours or [event for part in stream_events(name, ['{"a"', ": 1}"]) for event in part])
    for _ in range(500):
        events = damaged(rng.choice(streams), rng)
        if rng.random() < 0.2:
            rng.shuffle(events)
        with suppress(FormatError):
            for reply in FORMATS[name].read_response(events):
                judged += len(Judge().turn(reply, None, {"run": "r"})[1])
    assert judged > 50


def test_any_text_can_be_checked_for_leaks_and_failures():
    rng = random.Random(0)
    words = [
        "<tool_call>",
        "<function=a>",
        "```json\n",
        '{"name": "a"',
        ', "arguments": ',
        "{",
        "}",
        "[",
        "]",
        '"',
        "\n",
    ]
    words += [
        "a(",
        "x=",
        ")",
        "1",
        "{'error': ",
        "失败",
        "无",
        "，",
        "\ud800",
        "\0",
        '{"function": ',
        '{"tool_calls": ',
    ]
    texts = ["".join(rng.choices(words, k=rng.randrange(9))) for _ in range(20_000)]
    leaks = sum(len(find_leaked_calls(text, {"a"})) for text in texts)
    assert leaks > 100 and sum(reported_failure(text) is not None for text in texts) > 100
