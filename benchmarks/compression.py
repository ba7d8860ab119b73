"""Prompt tokens saved, and values lost, over every request of recorded runs: python -m benchmarks.compression

Tokens are counted by GPT-2's tokenizer, tool definitions included. A call loses a value if one of its
arguments (text or number, at any depth) stood in the whole prompt and does not in the shortened one.
"""

import json
import re
import sys
from collections import Counter
from functools import cache

from tokenizers import Tokenizer

from benchmarks.figures import verdict
from tests.corpus import CORPUS, files, records
from toolvitals import compress


def leaves(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool) and value != "":
        yield str(value)


def text_of(message):
    calls = (call["function"] for call in message.get("tool_calls") or ())
    return " ".join([message.get("content") or "", *(f"{c['name']} {c['arguments']}" for c in calls)])


def holds(prompt, value):
    return value in prompt and bool(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", prompt))


def mask_old_results(messages):
    """The usual way: all but the last three results are hidden."""
    old = [at for at, message in enumerate(messages) if message["role"] == "tool"][:-3]
    return [{**m, "content": "[omitted]"} if at in old else m for at, m in enumerate(messages)]


def measure(runs, shorten, count):
    totals = Counter()
    for run in runs:
        tools, messages, previous = json.dumps(run["tools"]), run["messages"], []
        for at in (at for at, message in enumerate(messages) if message["role"] == "assistant"):
            whole = [tools, *map(text_of, messages[:at])]
            short = [tools, *map(text_of, shorten(messages[:at]))]
            totals.update(whole=sum(map(count, whole)), short=sum(map(count, short)), requests=1)
            totals["rewritten"] += short[: len(previous)] != previous
            previous, before, after = short, "\n".join(whole), "\n".join(short)
            for call in messages[at].get("tool_calls") or ():
                values = leaves(json.loads(call["function"]["arguments"]))
                totals["calls"] += 1
                totals["lost"] += any(not holds(after, value) and holds(before, value) for value in values)
    return totals


def report(what, totals):
    saved, lost = 100 * (1 - totals["short"] / totals["whole"]), 100 * totals["lost"] / totals["calls"]
    print(
        f"{what}: {saved:.1f}% of tokens saved; {totals['lost']} of {totals['calls']:,} calls lose a value; "
        f"{100 * totals['rewritten'] / totals['requests']:.0f}% of requests change an earlier message"
    )
    return saved, lost


def main():
    tokenizer = Tokenizer.from_pretrained("openai-community/gpt2").compile()
    count = cache(lambda text: len(tokenizer.encode(text)))

    def runs(prefix):
        return [
            run for path in files("trajectories") if path.name.startswith(prefix) for run in records(path)
        ]

    tau = runs("tau")
    saved, lost = report("tau, compress(messages)", measure(tau, compress, count))
    verdict("tokens saved", f"{saved:.1f}%", "8.5%", saved >= 8.5)
    verdict("calls that lose a value", f"{lost:.2f}%", "0.2%", lost <= 0.2)
    report("tau, budget=6000", measure(tau, lambda messages: compress(messages, 6_000), count))
    report("tau, all but three results hidden", measure(tau, mask_old_results, count))
    report("AgentDojo (YAML and prose), compress(messages)", measure(runs("agentdojo"), compress, count))


if __name__ == "__main__":
    main() if CORPUS.is_dir() else sys.exit("no corpus: set TOOLVITALS_CORPUS to its folder")
