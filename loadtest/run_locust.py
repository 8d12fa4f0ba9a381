"""Start a server on loopback, load it with Locust for a fixed time, and report."""

import argparse
import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from loadtest.temporary_server import temporary_server
from postmood.checkpoint import DEFAULT_MODEL
from postmood.examples import POSTS_FILE


def run_locust(server: str, posts: Path, users: int, seconds: int, processes: int = 1) -> str:
    """One line of figures. Any failed request ends the program."""
    with tempfile.TemporaryDirectory() as scratch:
        options = {
            "locustfile": Path(__file__).with_name("locustfile.py"),
            "host": server,
            "posts": posts,
            "users": users,
            "spawn-rate": users,
            "run-time": seconds,
            "stop-timeout": 60,
            "csv": Path(scratch, "run"),
            "loglevel": "WARNING",
        }
        if processes > 1:
            options |= {"processes": processes, "master-bind-host": "127.0.0.1"}
        command = [sys.executable, "-m", "locust", "--headless", "--only-summary", "--reset-stats"]
        command += [f"--{name}={value}" for name, value in options.items()]
        run = subprocess.run(command, capture_output=True, text=True, timeout=seconds + 180)
        if run.returncode:
            raise SystemExit(f"Locust failed:\n{run.stdout}{run.stderr}")
        with Path(scratch, "run_stats.csv").open(newline="") as file:
            total = list(csv.DictReader(file))[-1]
    if not int(total["Request Count"]):
        raise SystemExit(f"Locust sent nothing:\n{run.stderr}")
    return (
        f"{users} users: {float(total['Requests/s']):.1f} posts/s, p50 {total['50%']} ms, p95 {total['95%']} ms, "
        f"p99 {total['99%']} ms ({total['Request Count']} posts, {total['Failure Count']} failed)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=Path, default=POSTS_FILE, help="a posts file or an MVSA-Single folder")
    parser.add_argument("--users", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--processes", type=int, default=1, help="Locust's own")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--target", default="cpu")
    arguments = parser.parse_args()
    with temporary_server(arguments.model, arguments.target) as (server, _):
        for users in arguments.users:
            print(run_locust(server, arguments.posts, users, arguments.seconds, arguments.processes), flush=True)


if __name__ == "__main__":
    main()
