"""Each user sends one post at a time over gRPC. `--host` is HOST:PORT, and `--posts` what to send."""

import random
from argparse import ArgumentParser
from functools import cache
from pathlib import Path

from gevent.threadpool import ThreadPool
from locust import User, events, task

from loadtest.workload import load_posts
from postmood import Client, Post, PostError
from postmood.examples import POSTS_FILE


@events.init_command_line_parser.add_listener
def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--posts", default=str(POSTS_FILE), help="a posts file or an MVSA-Single folder")


@cache
def posts_in(source: str) -> list[Post]:
    return load_posts(Path(source), limit=1000)


class PostingUser(User):
    def on_start(self) -> None:
        self.posts = posts_in(self.environment.parsed_options.posts)
        self.postmood = Client(self.host)
        # gRPC blocks gevent's loop, and its own gevent mode hangs at exit, so each user has a real thread.
        self.thread = ThreadPool(1)

    def on_stop(self) -> None:
        self.thread.kill()
        self.postmood.close()

    @task
    def predict(self) -> None:
        post = random.choice(self.posts)
        with self.environment.events.request.measure("grpc", "predict"):
            result = self.thread.apply(self.postmood.predict, (post.image, post.text), {"ocr_text": post.ocr_text})
            if not abs(sum(result.probabilities.values()) - 1) < 0.01:
                raise PostError(f"the probabilities do not sum to 1: {result.probabilities}")
