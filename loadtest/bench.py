"""Throughput, memory and OCR quality beside the stock stack's, in one run on the same posts and cores."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from loadtest.temporary_server import temporary_server
from loadtest.word_f1 import word_f1
from loadtest.workload import load_posts, machine, peak_memory, posts_per_second
from postmood import Client, Pipeline
from postmood.checkpoint import DEFAULT_MODEL, DEFAULT_MODELS


def run_stock_stack(arguments: argparse.Namespace) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile() as report:
        options = {name: getattr(arguments, name) for name in ("model", "posts", "limit", "memes")}
        command = [arguments.stock_python, "-m", "loadtest.stock_stack", f"--report={report.name}"]
        command += [f"--{name}={value}" for name, value in options.items() if value]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode:
            raise SystemExit(f"the stock stack failed:\n{run.stderr}")
        return json.load(report)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=Path, required=True, help="an MVSA-Single folder, or posts that have images")
    parser.add_argument("--limit", type=int, default=200)
    parser.add_argument("--memes", type=Path, help="a posts file whose text is each image's transcript")
    parser.add_argument("--stock-python", required=True, help="the Python of an environment with paddleocr")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    models = DEFAULT_MODELS if arguments.model == DEFAULT_MODEL else arguments.model
    posts = load_posts(arguments.posts, arguments.limit)
    print(f"{len(posts)} posts on {machine()}", flush=True)
    # In a process of its own, so that building the graphs does not count as this one's memory.
    subprocess.run(
        [sys.executable, "-m", "postmood", "predict", f"--model={arguments.model}", "--text=hello"],
        check=True,
        stdout=subprocess.DEVNULL,
    )

    stock = run_stock_stack(arguments)
    for tried in stock["speed"]:
        print(f"stock stack, {tried['setting']}: {tried['posts_per_second']:.2f} posts/s", flush=True)
    baseline = max(tried["posts_per_second"] for tried in stock["speed"])

    def report(name: str, predictor: Pipeline | Client, pid: int) -> None:
        # Watching memory takes CPU time, so that is done in a pass of its own, which also warms up.
        with peak_memory(pid) as peak:
            posts_per_second(predictor, posts)
        rate = posts_per_second(predictor, posts)
        print(f"postmood {name}: {rate:.2f} posts/s, {rate / baseline:.2f}x, {peak.gigabytes:.2f} GB", flush=True)

    with Pipeline(models) as pipeline:
        report("in the process", pipeline, os.getpid())
        if arguments.memes:
            memes = load_posts(arguments.memes)
            ours = [pipeline.predict(meme.image).ocr_text for meme in memes]
            score, *stock_scores = (
                word_f1(read, [meme.text or "" for meme in memes]) for read in (ours, *stock["memes"])
            )
            print(f"OCR word F1 on {len(memes)} memes: postmood {score:.3f}, paddleocr {max(stock_scores):.3f}")
    with temporary_server(models, "cpu") as (server, pid), Client(server.grpc) as client:
        report("through Triton", client, pid)


if __name__ == "__main__":
    main()
