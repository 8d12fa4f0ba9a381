"""Locust's side of a load test. `run_locust` writes its plan, and reads back a line for each request."""

import base64
import json
import os
import random
import time
from argparse import ArgumentParser
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, TextIO

import gevent
from gevent.threadpool import ThreadPool
from locust import LoadTestShape, User, events, task

from loadtest.scenarios import PACED_SECONDS, Phase
from loadtest.traffic import corrupted, is_right, uncached
from postmood import Client, Post, PostmoodError
from postmood.clients.transport import RefusedError


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--plan", default="", help="a plan.json from loadtest.run_locust")


@cache
def read_plan(path: str) -> dict[str, Any]:
    plan = json.loads(Path(path).read_bytes())
    posts = [Post(**post | {"image": base64.b64decode(post["image"])}) for post in plan["posts"]]
    return plan | {"posts": posts, "phases": [Phase(**phase) for phase in plan["phases"]]}


@cache
def request_log(plan: str) -> TextIO:
    return Path(plan).with_name(f"requests-{os.getpid()}.jsonl").open("w", buffering=1)


class Phases(LoadTestShape):
    def tick(self) -> tuple[int, float] | None:
        plan = self.runner.environment.parsed_options.plan
        Path(plan).with_name("started").write_text(str(time.time() - self.get_run_time()))
        phases = read_plan(plan)["phases"]
        ends = accumulate(phase.seconds for phase in phases)
        return next(
            ((one.users, 1000) for one, end in zip(phases, ends, strict=True) if self.get_run_time() < end), None
        )


class PostingUser(User):
    def on_start(self) -> None:
        self.plan = read_plan(self.environment.parsed_options.plan)
        self.is_paced, self.is_http = self.plan["phases"][0].paced, self.host.startswith("http")
        self.postmood = Client(self.host, retry=False, timeout=60)
        # gRPC blocks gevent's loop, and its own gevent mode hangs at exit, so each user has a real thread.
        self.thread = ThreadPool(1)
        gevent.sleep(random.uniform(0, PACED_SECONDS) * self.is_paced)

    def on_stop(self) -> None:
        self.thread.kill()
        self.postmood.close()

    @task
    def predict(self) -> None:
        index = random.randrange(len(self.plan["posts"]))
        post, expected = self.plan["posts"][index], self.plan["expected"][index]
        if random.random() < self.plan["corrupt_share"]:
            post, expected = corrupted(post), None
        arguments = post if self.plan["cached"] else uncached(post), expected
        start = time.time()
        status = self.ask(*arguments) if self.is_http else self.thread.apply(self.ask, arguments)
        seconds = time.time() - start
        print(json.dumps([start, seconds, status]), file=request_log(self.environment.parsed_options.plan))
        self.environment.events.request.fire(
            request_type="predict", name=status, response_time=1000 * seconds, response_length=0, exception=None
        )
        gevent.sleep(max(0, PACED_SECONDS - seconds) * self.is_paced)

    def ask(self, post: Post, expected: dict[str, Any] | None) -> str:
        try:
            [outcome] = self.postmood.predict_batch([post])
        except PostmoodError as error:
            return "refused" if isinstance(error, RefusedError) else f"error: {error}"
        return "wrong" if not is_right(outcome, expected) else "right" if expected else "rejected"
