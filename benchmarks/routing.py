"""The router's recall and speed: python -m benchmarks.routing [MULTILINGUAL_MODEL_OR_FOLDER]

Queries are split by a hash of their id. The weights were chosen on the even half; this reports the odd half.
The first run embeds the tools, which takes half a minute more.
"""

import random
import statistics
import sys
import time
import zlib
from collections import defaultdict

from benchmarks.chinese_requests import CHINESE_TOOLS, ENGLISH_TOOLS, REQUESTS
from benchmarks.figures import verdict
from tests.corpus import CORPUS, records
from toolvitals import ToolRouter

METATOOL_QUERIES = 3_000


def half(items, parity):
    chosen = [item for item in items if zlib.crc32(item["id"].encode()) % 2 == parity]
    random.Random(0).shuffle(chosen)
    return chosen


def recall(router, queries):
    def found(query):
        return {tool["function"]["name"] for tool in router.select(query["query"])} & set(
            query["expected_tools"]
        )

    return 100 * statistics.fmean(bool(found(query)) for query in queries)


def show(what, figure, target):
    verdict(what, f"{figure:.1f}%", f"{target}%", figure >= target)


def bfcl():
    tools, queries = records("retrieval/bfcl_live_tools"), records("retrieval/bfcl_live_queries")
    router, held_out = ToolRouter(tools, embedder="english"), half(queries, 1)
    show(f"BFCL live recall@5, {len(held_out)} held-out queries", recall(router, held_out), 95)
    print(f"  all {len(queries)} queries: {recall(router, queries):.1f}%")
    print(f"  BM25 alone: {recall(ToolRouter(tools, embedder=None), held_out):.1f}%")


def metatool():
    tools, queries = records("retrieval/metatool_tools"), records("retrieval/metatool_queries")
    held_out, past = half(queries, 1)[:METATOOL_QUERIES], defaultdict(list)
    for query in half(queries, 0):
        past[query["expected_tools"][0]].append(query["query"])
    taught = sorted(past)[::2]
    untaught = [query for query in held_out if not set(query["expected_tools"]) & set(taught)]
    router = ToolRouter(tools, embedder="english")

    def teach(names):
        for name in names:
            for query in past[name][:5]:
                router.learn(query, name)

    show(f"MetaTool recall@5, cold, {len(held_out)} held-out queries", recall(router, held_out), 75)
    print(f"  BM25 alone: {recall(ToolRouter(tools, embedder=None), held_out):.1f}%")
    before = recall(router, untaught)
    teach(taught)
    print(
        f"  tools with no past, before and after half learn: {before:.1f}%, {recall(router, untaught):.1f}%"
    )
    teach(past)
    show("MetaTool recall@5 with five past queries a tool", recall(router, held_out), 87)


def speed():
    """The two catalogues, copied until there are 4,000 tools. Underscores keep the cached embeddings."""
    real = [
        tool["function"] for name in ("bfcl_live", "metatool") for tool in records(f"retrieval/{name}_tools")
    ]
    tools = [
        {**real[n % len(real)], "name": real[n % len(real)]["name"] + "_" * (n // len(real))}
        for n in range(4_000)
    ]
    router, times = ToolRouter(tools, embedder="english"), []
    for query in {query["query"] for query in records("retrieval/bfcl_live_queries")}:
        started = time.process_time()
        router.select(query)
        times.append((time.process_time() - started) * 1000)
    p95 = statistics.quantiles(times, n=20)[-1]
    verdict("4,000 tools", f"median {statistics.median(times):.1f} ms, p95 {p95:.1f} ms", "20 ms", p95 < 20)


def suspect():
    flags = {True: [], False: []}
    for task in half(records("single_turn/bfcl__Llama-3.1-8B-Instruct"), 1)[:500]:
        router = ToolRouter(task["tools"], embedder="english")
        asked = [message["content"] for message in task["messages"] if message["role"] == "user"]
        for call in (task["messages"][-1].get("tool_calls") or ())[:1] if asked else ():
            name = call["function"]["name"]
            if (flagged := router.is_suspect(asked[-1], name)) is not None:
                flags[name in task["metadata"]["expected_tools"]].append(flagged)
    for right, flagged in flags.items():
        print(f"suspect: {sum(flagged)} of {len(flagged)} {'right' if right else 'wrong'} choices")


def chinese(multilingual):
    print(f"Chinese recall@5, {len(REQUESTS)} model-labelled requests:")
    # MetaTool's tools stand beside the right ones as distractors.
    others = records("retrieval/metatool_tools")
    for embedder in (None, "english", multilingual):
        try:
            in_chinese = recall(ToolRouter(CHINESE_TOOLS, embedder=embedder), REQUESTS)
            in_english = recall(ToolRouter(ENGLISH_TOOLS + others, embedder=embedder), REQUESTS)
        except OSError as error:
            print(f"  {embedder}: not measured; see benchmarks/export_onnx.py ({error})")
            continue
        print(
            f"  {embedder or 'BM25'}: {in_chinese:.1f}% on {len(CHINESE_TOOLS)} tools described in Chinese, "
            f"{in_english:.1f}% on {len(ENGLISH_TOOLS + others)} described in English"
        )


if __name__ == "__main__":
    if not CORPUS.is_dir():
        sys.exit("no corpus: set TOOLVITALS_CORPUS to its folder")
    bfcl()
    metatool()
    speed()
    suspect()
    chinese(sys.argv[1] if sys.argv[1:] else "multilingual")
