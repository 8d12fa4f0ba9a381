"""Throughput, latency and start-up, as ratios to the stock stack's."""

import math
from argparse import Namespace
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median

from benchmarks import stock_stack
from loadtest.temporary_server import temporary_server
from loadtest.workload import (
    in_memory,
    latencies,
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
_TUNING_SHARE, _LATENCY_SHARE = 0.25, 0.4


def throughput(posts: list[Post], arguments: Namespace, scratch: Path) -> Table:
    """A shared machine's speed drifts, so the contenders take turns, and a ratio is the median of each round's own."""
    python, first, chosen = arguments.stock_python, arguments.models[0], posts[: arguments.limit]
    tuning_file = write_posts(posts[-math.ceil(_TUNING_SHARE * arguments.limit) :], scratch / "tuning.jsonl")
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
        for model in () if arguments.no_server else arguments.models:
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
    python, first = arguments.stock_python, arguments.models[0]
    chosen = posts[: math.ceil(_LATENCY_SHARE * arguments.limit)]
    file, loaded, post = write_posts(chosen, scratch / "posts.jsonl"), in_memory(chosen), chosen[0]
    settings = ({"line_batches": [batch]} for batch in stock_stack.LINE_BATCHES)
    stock = min((stock_stack.call(python, stock_stack.latencies, first, file, one) for one in settings), key=mean)
    _, stock_starts = timed_calls(
        lambda _: stock_stack.call(python, stock_stack.one_answer, first, post.image, post.text),
        range(arguments.rounds),
    )
    table: list[list[object]] = [["", "median", "mean", "share of the stock stack's mean"]]

    def add(name: str, seconds: list[float], baseline: list[float] = stock) -> None:
        figures = (f"{1000 * summary(seconds):,.0f} ms" for summary in (median, mean))
        table.append([name, *figures, f"{mean(seconds) / mean(baseline):.2f}"])

    add(STOCK, stock)
    for model in arguments.models:
        for threads in sorted({1, usable_cores()}):
            add(f"{model}, threads={threads}", latencies(Pipeline(model, threads=threads), loaded))
        if not arguments.no_server:
            with temporary_server(model, "cpu") as (server, _), Client(server.grpc) as client:
                add(f"{model}, {SERVED}", latencies(client, loaded))
    add(f"{STOCK}, with start-up", stock_starts, stock_starts)
    for model in arguments.models:
        command = ["predict", "--model", model, "--image", post.image, f"--text={post.text}"]
        add(f"{model}, with start-up", [run_command(*command)[0] for _ in range(arguments.rounds)], stock_starts)
    return table
