"""The calling process's side: the stages that the workers share, and the workers themselves."""

import logging
import os
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from pathlib import Path
from queue import LifoQueue
from threading import Lock

from postmood.core.checkpoint import Manifest
from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import Failure, Outcome, Post
from postmood.core.stages import OCR_STAGES, Arrays, Stage, StageSpec
from postmood.inference.stages import Stages
from postmood.inference.workers.batching import BatchedStage
from postmood.inference.workers.channel import SHARED_BYTES, Channel, ChannelClosedError

DONE = "done"
# A post is given up only after it has been alone in this many workers as they died.
_TRIES_ALONE = 2

log = logging.getLogger(__name__)


class SharedStages:
    """One copy of each stage, which batches the calls of all the workers."""

    def __init__(self, manifests: Sequence[Manifest], stages: Stages) -> None:
        self.manifests, self.shapes = manifests, stages.shapes
        self._source, self._loading = stages, Lock()
        self._bundles: dict[int | None, Path] = {}
        self._stages: dict[tuple[str, str], Stage] = {}

    def bundle(self, number: int | None) -> Path:
        with self._loading:
            if number not in self._bundles:
                bundle = self._source.bundle(number)
                for spec in OCR_STAGES if number is None else self.manifests[number].stages:
                    stage = BatchedStage(self._source.stage(bundle, spec), self.shapes.batch_limit(spec))
                    self._stages[bundle.name, spec.name] = stage
                self._bundles[number] = bundle
            return self._bundles[number]

    def stage(self, bundle: Path, spec: StageSpec) -> Stage:
        return self._stages[bundle.name, spec.name]

    def run(self, bundle_name: str, stage_name: str, inputs: Arrays) -> Arrays:
        return self._stages[bundle_name, stage_name](inputs)


class WorkerPool:
    """A thread that calls `predict` borrows a worker, and runs the stages that it asks for until it has answered."""

    def __init__(self, stages: SharedStages, count: int) -> None:
        self._workers = [_Worker(stages) for _ in range(count)]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        self.close = weakref.finalize(self, _close_all, self._workers)
        try:
            for worker in self._workers:  # All of them start before any is waited for.
                worker.start()
            for worker in self._workers:
                worker.predict([])
                self._idle.put(worker)
        except ChannelClosedError as error:
            self.close()
            raise PostmoodError("a worker process ended as it started; workers=1 runs without any") from error

    def predict(self, posts: Sequence[Post | Failure]) -> list[Outcome]:
        outcomes = self._predict([_to_send(post) for post in posts], 1 if len(posts) > 1 else _TRIES_ALONE)
        return [replace(outcome, id=post.id) for post, outcome in zip(posts, outcomes, strict=True)]

    def _predict(self, posts: list[Post | Failure], tries: int) -> list[Outcome]:
        for _ in range(tries):
            worker = self._idle.get()
            try:
                return worker.predict(posts)
            except ChannelClosedError:
                log.warning("A worker process ended. Its posts are being scored again.")
            finally:
                self._idle.put(worker)
        if len(posts) > 1:
            return [outcome for post in posts for outcome in self._predict([post], _TRIES_ALONE)]
        return [Failure(None, f"{tries} worker processes in a row ended while they scored this post")]


class _Worker:
    def __init__(self, stages: SharedStages) -> None:
        self._stages, self._changing, self.is_closed = stages, Lock(), False
        self._running: tuple[subprocess.Popen[bytes], Channel] | None = None

    def start(self) -> Channel:
        """The channel to the process, which is started if there is none."""
        with self._changing:
            if self.is_closed:
                raise PostmoodError("this pipeline is closed")
            if self._running and self._running[0].poll() is None:
                return self._running[1]
            self._running = _, channel = _new_process()
        channel.send((self._stages.manifests, self._stages.shapes))
        return channel

    def predict(self, posts: list[Post | Failure]) -> list[Outcome]:
        try:
            channel = self.start()
            channel.send(posts)
            while True:
                method, content = channel.receive(copy=False)
                if method == DONE:
                    return content
                try:
                    answer = getattr(self._stages, method)(*content)
                except PostmoodError as error:
                    if method == "run":
                        raise
                    answer = PostmoodError(str(error))  # A later model that cannot be loaded fails only its posts.
                channel.send(answer)
        except BaseException as error:
            self.stop()  # After Ctrl-C or a fault, the process would be left in the middle of a batch.
            if self.is_closed and isinstance(error, ChannelClosedError):
                raise PostmoodError("this pipeline is closed") from error
            raise

    def stop(self) -> None:
        with self._changing:
            if self._running:
                self._running[0].kill()
                self._running[0].wait()
                self._running = None


def _new_process() -> tuple["subprocess.Popen[bytes]", Channel]:
    """Unlike multiprocessing, this neither forks a process that holds a GPU nor runs the caller's script again."""
    ours, theirs = Pipe()
    with theirs, tempfile.TemporaryFile() as shared:
        shared.truncate(SHARED_BYTES)
        files = theirs.fileno(), shared.fileno()
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __package__, *map(str, files)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=files,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the calling process alone to handle.
        )
        return process, Channel(ours, shared.fileno())


def _close_all(workers: list[_Worker]) -> None:
    for worker in workers:
        worker.is_closed = True
        worker.stop()


@dataclass(frozen=True, kw_only=True)
class _EncodedPost(Post):
    """A post as bytes. The caller's own id and images may be objects that cannot be pickled."""

    content: tuple[bytes, bytes, bytes | None]

    def encoded(self) -> tuple[bytes, bytes, bytes | None]:
        return self.content


def _to_send(post: Post | Failure) -> Post | Failure:
    try:
        return replace(post, id=None) if isinstance(post, Failure) else _EncodedPost(content=post.encoded())
    except PostError as error:
        return Failure(None, str(error))
