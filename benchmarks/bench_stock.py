"""Throughput, latency, start-up and OCR quality, as ratios to the stock stack's."""

import json
from argparse import Namespace
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median

from benchmarks import stock_stack
from benchmarks.word_f1 import word_f1, words_in
from loadtest.temporary_server import temporary_server
from loadtest.workload import (
    in_memory,
    latencies,
    load_posts,
    peak_memory,
    posts_per_second,
    run_command,
    timed_calls,
    write_posts,
)
from postmood import Client, Pipeline, Post
from postmood.core.parallel import usable_cores
from postmood.research.evaluation.text_tables import Table

STOCK, IN_PROCESS, SERVED = "stock stack", "in the process", "through Triton"
RATES_FILE = "rates.json"
_TUNING_POSTS, _LATENCY_POSTS, _STARTS = 40, 60, 3
_SOME_TEXT = 3


def throughput(posts: list[Post], arguments: Namespace, scratch: Path) -> Table:
    """A shared machine's speed drifts, so the contenders take turns, and a ratio is the median of each round's own."""
    python, first, chosen = arguments.stock_python, arguments.models[0], posts[: arguments.limit]
    tuning_file = write_posts(posts[-_TUNING_POSTS:], scratch / "tuning.jsonl")
    setting = stock_stack.call(python, stock_stack.best_setting, first, tuning_file)
    print(f"The stock stack is fastest with {setting}", flush=True)
    file, loaded = write_posts(chosen, scratch / "posts.jsonl"), in_memory(chosen)
    rates, memory, contenders = defaultdict(list), {}, {}
    for model in arguments.models:
        name = f"{model}, {IN_PROCESS}"
        memory[name] = run_command("predict", file, "--model", model, watch_memory=True)[1]
        contenders[name] = Pipeline(model)
        posts_per_second(contenders[name], loaded[:20])
    with ExitStack() as servers:
        for model in arguments.models:
            name, (server, pid) = f"{model}, {SERVED}", servers.enter_context(temporary_server(model, "cpu"))
            contenders[name] = servers.enter_context(Client(server.grpc))
            # Watching memory takes CPU time, so that is done in a pass of its own, which also warms up.
            with peak_memory(pid) as peak:
                posts_per_second(contenders[name], loaded)
            memory[name] = peak.gigabytes
        for _ in range(arguments.rounds):
            rates[STOCK].append(stock_stack.call(python, stock_stack.throughput, first, file, setting)[0])
            for name in sorted(contenders):
                rates[name].append(posts_per_second(contenders[name], loaded))
    (arguments.output / RATES_FILE).write_text(json.dumps(rates))

    def ratio(name: str, other: str) -> float:
        return median(ours / theirs for ours, theirs in zip(rates[name], rates[other], strict=True))

    return [["", "posts/s", "range", "ratio", "share of in-process", "memory"]] + [
        [
            name,
            f"{median(own):.1f}",
            f"{min(own):.1f} to {max(own):.1f}",
            f"{ratio(name, STOCK):.2f}",
            f"{ratio(name, name.replace(SERVED, IN_PROCESS)):.0%}" if SERVED in name else "",
            f"{memory[name]:.2f} GB" if name in memory else "",
        ]
        for name, own in rates.items()
    ]


def latency(posts: list[Post], arguments: Namespace, scratch: Path) -> Table:
    python, first, chosen = arguments.stock_python, arguments.models[0], posts[:_LATENCY_POSTS]
    file, loaded, post = write_posts(chosen, scratch / "posts.jsonl"), in_memory(chosen), chosen[0]
    settings = ({"line_batches": [batch]} for batch in stock_stack.LINE_BATCHES)
    stock = min((stock_stack.call(python, stock_stack.latencies, first, file, one) for one in settings), key=mean)
    _, stock_starts = timed_calls(
        lambda _: stock_stack.call(python, stock_stack.one_answer, first, post.image, post.text), range(_STARTS)
    )
    table: list[list[object]] = [["", "median", "mean", "share of the stock stack's mean"]]

    def add(name: str, seconds: list[float], baseline: list[float] = stock) -> None:
        figures = (f"{1000 * summary(seconds):,.0f} ms" for summary in (median, mean))
        table.append([name, *figures, f"{mean(seconds) / mean(baseline):.2f}"])

    add(STOCK, stock)
    for model in arguments.models:
        for threads in sorted({1, usable_cores()}):
            add(f"{model}, threads={threads}", latencies(Pipeline(model, threads=threads), loaded))
        with temporary_server(model, "cpu") as (server, _), Client(server.grpc) as client:
            add(f"{model}, {SERVED}", latencies(client, loaded))
    add(f"{STOCK}, with start-up", stock_starts, stock_starts)
    for model in arguments.models:
        command = ["predict", "--model", model, "--image", post.image, f"--text={post.text}"]
        add(f"{model}, with start-up", [run_command(*command)[0] for _ in range(_STARTS)], stock_starts)
    return table


def ocr_quality(posts: list[Post], arguments: Namespace, scratch: Path) -> Table:
    """The posts have no transcripts, so there paddleocr's reading, at the image's full size, is the reference."""
    if not arguments.memes:
        raise SystemExit("this part needs --memes")
    python, memes, chosen = arguments.stock_python, load_posts(arguments.memes), posts[: arguments.limit]
    transcripts = [meme.text or "" for meme in memes]
    # Lines in a batch are padded to the widest, which changes what is read.
    stock = (stock_stack.call(python, stock_stack.readings, arguments.memes, one) for one in stock_stack.LINE_BATCHES)
    reference = stock_stack.call(python, stock_stack.readings, write_posts(chosen, scratch / "posts.jsonl"), 1)
    with_text = [number for number, text in enumerate(reference) if words_in(text).total() >= _SOME_TEXT]
    table: list[list[object]] = [
        ["", "word F1 on memes", "on posts, against paddleocr", f"read as blank, of {len(with_text)} with text"],
        ["paddleocr", f"{max(word_f1(read, transcripts) for read in stock):.3f}", "", ""],
    ]
    for model in arguments.models:
        with Pipeline(model) as pipeline:
            # A text keeps an image in another script from being refused.
            on_memes, on_posts = (
                [one.ocr_text for one in pipeline.predict_many(Post(image=post.image, text="hello") for post in some)]
                for some in (memes, chosen)
            )
        scores = (f"{word_f1(*pair):.3f}" for pair in ((on_memes, transcripts), (on_posts, reference)))
        table.append([model, *scores, sum(not on_posts[number] for number in with_text)])
    return table
