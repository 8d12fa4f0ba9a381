"""Load a server with Locust, check every answer and write a report. The exit status is 1 if an objective is missed."""

import argparse
import base64
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tritonclient.grpc import InferenceServerClient

from loadtest.report import by_phase, missed_objectives, write_report
from loadtest.scenarios import SCENARIOS, phases
from loadtest.temporary_server import temporary_server
from loadtest.traffic import uncached, with_varied_sizes
from loadtest.watching import watched
from loadtest.workload import load_posts
from postmood import Client, Failure
from postmood.core.checkpoint import DEFAULT_MODELS
from postmood.core.protocol import ENGINE, Endpoints
from postmood.examples import POSTS_FILE


def parse(words: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=["steady"], help=f"any of {', '.join(SCENARIOS)}")
    parser.add_argument("--posts", type=Path, default=POSTS_FILE, help="a posts file, or a folder of images or MVSA")
    parser.add_argument("--protocol", choices=["grpc", "http"], default="grpc")
    parser.add_argument("--users", type=int, nargs="+", help="for steady and ramp, a phase for each number")
    parser.add_argument("--seconds", type=float, help="of each phase; of the whole, for soak")
    parser.add_argument("--corrupt", type=float, help="the share of posts to damage (default: 0.1 for soak, else 0)")
    parser.add_argument("--cached", action="store_true", help="let the response cache answer repeats")
    parser.add_argument("--p99", type=float, default=12, help="the objective, in seconds (default: %(default)s)")
    parser.add_argument("--processes", type=int, default=1, help="Locust's own")
    parser.add_argument("--host", help="a running server, on the default ports, in place of a new one on loopback")
    parser.add_argument("--model", nargs="+", default=DEFAULT_MODELS)
    parser.add_argument("--target", default="cpu")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/loadtest"), help="the reports' folder")
    arguments = parser.parse_args(words)
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario '{unknown.pop()}'")
    return arguments


def run_scenario(scenario: str, arguments: argparse.Namespace, endpoints: Endpoints, pid: int | None) -> list[str]:
    """Returns the objectives that were missed."""
    address, is_soak = getattr(endpoints, arguments.protocol), scenario == "soak"
    posts = load_posts(arguments.posts, limit=500)
    posts = with_varied_sizes(posts) if is_soak else posts
    # One pass without overload gives each post's right answer, and the server's capacity.
    with Client(address, workers=8 * arguments.processes) as client:
        start, outcomes = time.perf_counter(), list(client.predict_many(map(uncached, posts)))
        capacity = len(posts) / (time.perf_counter() - start)
    steps = phases(scenario, arguments.users, arguments.seconds, capacity, _admission_limit(endpoints))
    plan = {
        "phases": [asdict(phase) for phase in steps],
        "posts": [asdict(post) | {"image": base64.b64encode(post.image_bytes()).decode()} for post in posts],
        "expected": [None if isinstance(outcome, Failure) else outcome.to_dict() for outcome in outcomes],
        "corrupt_share": 0.1 * is_soak if arguments.corrupt is None else arguments.corrupt,
        "cached": arguments.cached,
    }
    with watched(endpoints, pid) as readings:
        results = by_phase(steps, *_locust_requests(address, plan, arguments.processes), readings)
    missed = missed_objectives(results, arguments.p99, must_level_off=is_soak)
    title = f"{scenario} over {arguments.protocol}, on {len(posts)} posts; capacity {capacity:.1f} posts/s"
    print(
        write_report(title, results, readings, missed, arguments.output / f"{scenario}-{arguments.protocol}"),
        flush=True,
    )
    return missed


def _admission_limit(endpoints: Endpoints) -> int:
    with InferenceServerClient(endpoints.grpc) as triton:
        return int(triton.get_model_config(ENGINE).config.parameters["max_posts"].string_value)


def _locust_requests(address: str, plan: dict[str, Any], processes: int) -> tuple[float, list[Any]]:
    """When the first phase began, and every request."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "plan.json").write_text(json.dumps(plan))
        options = {
            "locustfile": Path(__file__).with_name("locustfile.py"),
            "host": address,
            "plan": Path(scratch, "plan.json"),
            "stop-timeout": 70,  # past a request's deadline, so that one which hangs is counted
            "loglevel": "WARNING",
        }
        if processes > 1:
            options |= {"processes": processes, "master-bind-host": "127.0.0.1"}
        command = [sys.executable, "-m", "locust", "--headless", "--only-summary"]
        command += [f"--{name}={value}" for name, value in options.items()]
        seconds = sum(phase["seconds"] for phase in plan["phases"])
        run = subprocess.run(
            command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=seconds + 300
        )
        logs = Path(scratch).glob("requests-*.jsonl")
        requests = [json.loads(line) for path in logs for line in path.read_text().splitlines()]
        if run.returncode or not requests:
            raise SystemExit(f"Locust failed:\n{run.stdout}{run.stderr}")
        return float(Path(scratch, "started").read_text()), requests


def main() -> None:
    arguments = parse()
    server = (
        nullcontext((Endpoints(arguments.host), None))
        if arguments.host
        else temporary_server(arguments.model, arguments.target, cache_megabytes=None)
    )
    with server as (endpoints, pid):
        missed = [run_scenario(scenario, arguments, endpoints, pid) for scenario in arguments.scenarios]
    sys.exit(any(missed))


if __name__ == "__main__":
    main()
