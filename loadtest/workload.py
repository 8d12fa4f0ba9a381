"""The posts that benchmarks send, and the measurements that they share."""

import json
import os
import platform
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeGuard

import psutil

from postmood import Failure, Post, read_posts
from postmood.api.predictor import Predictor
from postmood.core.parallel import usable_cores
from postmood.preprocess.scripts import BENGALI, LATIN, main_script
from postmood.research.datasets.mvsa import LABELS_FILE
from postmood.research.datasets.reading import read_dataset


def _is_scorable(post: Post | Failure) -> TypeGuard[Post]:
    """A few of MVSA's posts are Russian or Japanese, and would be refused."""
    return isinstance(post, Post) and main_script(post.text or "") in (LATIN, BENGALI, None)


def posts_in(source: Path) -> list[Post]:
    """A posts file, a folder of images or an MVSA folder."""
    is_mvsa = (source / LABELS_FILE).is_file()
    posts = [example.post for example in read_dataset(source).examples] if is_mvsa else list(read_posts(source))
    return list(filter(_is_scorable, posts))


def in_memory(posts: Sequence[Post]) -> list[Post]:
    return [replace(post, image=post.image_bytes()) for post in posts]


def load_posts(source: Path, limit: int | None = None) -> list[Post]:
    return in_memory(posts_in(source)[:limit])


def write_posts(posts: Sequence[Post], file: Path) -> Path:
    """As JSON Lines; their images are still paths."""
    rows = ({"image": post.image and str(Path(post.image).resolve()), "text": post.text} for post in posts)
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return file


def timed_calls(work: Callable[[Any], Any], items: Iterable[Any]) -> tuple[list[Any], list[float]]:
    """Each item's result, and its seconds."""
    results, seconds = [], []
    for item in items:
        start = time.perf_counter()
        results.append(work(item))
        seconds.append(time.perf_counter() - start)
    return results, seconds


def latencies(predictor: Predictor, posts: Sequence[Post]) -> list[float]:
    """Of one post at a time, after one to warm up."""
    return timed_calls(lambda post: predictor.predict(post.image, post.text), [posts[0], *posts])[1][1:]


def run_command(*arguments: object, watch_memory: bool = False, **environment: str) -> tuple[float, float]:
    """The seconds and the peak gigabytes of `postmood ARGUMENTS`. Watching takes a little of the time."""
    command, start = [sys.executable, "-m", "postmood", *map(str, arguments)], time.perf_counter()
    with (
        subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | environment
        ) as run,
        peak_memory(run.pid) if watch_memory else nullcontext(Peak()) as peak,
    ):
        _, messages = run.communicate()
    if run.returncode > 1:  # 1 is a post in a script that the model refuses
        raise SystemExit(messages.decode())
    return time.perf_counter() - start, peak.gigabytes


def posts_per_second(predictor: Predictor, posts: Sequence[Post]) -> float:
    start = time.perf_counter()
    for outcome in predictor.predict_many(posts):
        if isinstance(outcome, Failure):
            raise SystemExit(f"post {outcome.id} failed: {outcome.error}")
    return len(posts) / (time.perf_counter() - start)


@dataclass
class Peak:
    gigabytes: float = 0.0


def gigabytes_of(pid: int) -> float:
    """The proportional set size of a process and its children, shared memory included."""
    root = psutil.Process(pid)
    return sum(process.memory_full_info().pss for process in [root, *root.children(recursive=True)]) / 1e9


@contextmanager
def repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    """In the background, until the block ends."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            action()

    with ThreadPoolExecutor(1) as background:
        running = background.submit(repeat)
        try:
            yield
        finally:
            done.set()
        running.result()


@contextmanager
def peak_memory(pid: int) -> Iterator[Peak]:
    peak = Peak()

    def read() -> None:
        with suppress(psutil.NoSuchProcess):
            peak.gigabytes = max(peak.gigabytes, gigabytes_of(pid))

    with repeating(read, 0.5):
        yield peak


def machine() -> str:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return f"{usable_cores()} cores of {names[0].partition(': ')[2] if names else platform.machine()}"
