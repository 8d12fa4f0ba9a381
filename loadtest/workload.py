"""The posts that benchmarks send, and the measurements that they share."""

import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeGuard

import psutil

from postmood import Failure, Post, read_posts
from postmood.datasets.mvsa import LABELS_FILE
from postmood.datasets.reading import read_dataset
from postmood.parallel import usable_cores
from postmood.predictor import Predictor
from postmood.preprocess.scripts import BENGALI, LATIN, main_script


def _is_scorable(post: Post | Failure) -> TypeGuard[Post]:
    """A few of MVSA's posts are Russian or Japanese, and would be refused."""
    return isinstance(post, Post) and main_script(post.text or "") in (LATIN, BENGALI, None)


def load_posts(source: Path, limit: int | None = None) -> list[Post]:
    """From a posts file, a folder of images or an MVSA folder, with each image's bytes in memory."""
    is_mvsa = (source / LABELS_FILE).is_file()
    posts = [example.post for example in read_dataset(source).examples] if is_mvsa else list(read_posts(source))
    return [replace(post, image=post.image_bytes()) for post in islice(filter(_is_scorable, posts), limit)]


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
