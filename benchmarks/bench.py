"""Speed and memory through every interface, and beside the stock stack's on the same posts and cores."""

import argparse
import random
import tempfile
from pathlib import Path

from benchmarks import bench_explain, bench_host, bench_interfaces, bench_stages, bench_stock
from loadtest.workload import machine, posts_in, run_command
from postmood.research.evaluation.text_tables import markdown

PARTS = {
    "throughput": bench_stock.throughput,
    "latency": bench_stock.latency,
    "stages": bench_stages.stages,
    "host": bench_host.host,
    "inputs": bench_interfaces.kinds_of_input,
    "commands": bench_interfaces.commands,
    "explain": bench_explain.speed,
    "faithfulness": bench_explain.faithfulness,
}
_STOCK_PARTS = ("throughput", "latency")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--posts", type=Path, required=True, help="an MVSA-Single folder, or posts that have images")
    parser.add_argument("--memes", type=Path, help="a file of memes, for the part `inputs`")
    parser.add_argument("--stock-python", help=f"a Python that has paddleocr, for {' and '.join(_STOCK_PARTS)}")
    parser.add_argument("--models", nargs="+", default=["base", "fast"], help="the first is also the stock stack's")
    parser.add_argument("--limit", type=int, default=150, help="posts in a pass; the slower parts take a share of them")
    parser.add_argument("--rounds", type=int, default=3, help="of each timing, with every contender in turn")
    parser.add_argument("--no-server", action="store_true", help="leave Triton out of throughput and latency")
    parser.add_argument("--bulk", type=int, default=2000, help="posts in the bulk file")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/bench"), help="for each part's table")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    if not arguments.stock_python and set(arguments.parts or PARTS) & set(_STOCK_PARTS):
        parser.error(f"{' and '.join(_STOCK_PARTS)} need --stock-python")
    posts = posts_in(arguments.posts)
    random.Random(0).shuffle(posts)
    print(machine(), flush=True)
    for model in arguments.models:  # in a process of its own, so that building is not counted as this one's memory
        run_command("predict", "--model", model, "--text", "hello")
    arguments.output.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="postmood-") as scratch:
            table = markdown(PARTS[part](posts, arguments, Path(scratch)))
        (arguments.output / f"{part}.md").write_text(f"{table}\n")
        print(f"\n{part}\n{table}", flush=True)


if __name__ == "__main__":
    main()
