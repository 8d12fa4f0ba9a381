"""The whole job on this machine: prepare, OCR, classify."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from postmood.api.predictor import Predictor
from postmood.backends.base import Target
from postmood.backends.targets import find_target
from postmood.core.checkpoint import DEFAULT_MODELS, Models, find_checkpoints
from postmood.core.errors import PostmoodError, needs_extra
from postmood.core.parallel import usable_cores
from postmood.core.posts import Failure, Outcome, Post
from postmood.explanation.result import Explanation

if TYPE_CHECKING:
    from postmood.inference.engine import Engine

_GPU_BATCH_SIZE, _MOST_GPU_WORKERS = 8, 16
# These are left to the calling process, which feeds the GPU.
_CALLERS_CORES = 2


class Pipeline(Predictor):
    """Scores posts on this machine. The first use of a model builds its graphs and caches them.

    Of several models, a post goes to the first that reads its script.
    `predict_many` runs `workers` batches of `batch_size` posts at once; the defaults suit the target.
    On a CPU a worker is a thread, and each stage uses `threads` threads: for the least latency on one post, give it
    the cores. On a GPU each of several workers is a process, since one interpreter cannot keep a GPU busy.
    """

    def __init__(
        self,
        model: Models = DEFAULT_MODELS,
        *,
        target: str | Target = "cpu",
        workers: int | None = None,
        batch_size: int | None = None,
        threads: int = 1,
    ) -> None:
        with needs_extra("local"):
            from postmood.inference.engine import Engine
            from postmood.inference.stages import LocalStages
            from postmood.inference.workers.pool import SharedStages, WorkerPool

        runs_on = find_target(target) if isinstance(target, str) else target
        runs_on.check_available()
        if runs_on.is_gpu:
            default_workers = min(max(2, usable_cores() - _CALLERS_CORES), _MOST_GPU_WORKERS)
            super().__init__(workers or default_workers, batch_size or _GPU_BATCH_SIZE)
        else:
            super().__init__(workers or max(1, usable_cores() // threads), batch_size or 1)
        checkpoints = find_checkpoints(model)
        self._engine: Engine | None
        self._pool: WorkerPool | None = None
        # Windows cannot hand open files to a new process in the way that the workers need.
        if runs_on.is_gpu and self.workers > 1 and os.name == "posix":
            shared = SharedStages([one.manifest for one in checkpoints], LocalStages(checkpoints, runs_on, threads))
            self._engine = Engine.over(shared.manifests, shared).load()
            self._pool = WorkerPool(shared, self.workers)
        else:
            self._engine = Engine.local(checkpoints, runs_on, threads).load()

    @property
    def engine(self) -> "Engine":
        """The engine in this process."""
        if self._engine is None:
            raise PostmoodError("this pipeline is closed")
        return self._engine

    def predict_batch(self, posts: Sequence[Post | Failure]) -> list[Outcome]:
        return (self._pool or self.engine).predict(posts)

    def _explain(
        self, post: Post, samples: int, seed: int, progress: bool, cancelled: Callable[[], bool] | None
    ) -> Explanation:
        with needs_extra("explain"):
            from postmood.explanation.explainer import explain
            from postmood.explanation.lime_weights import Sampling

        return explain(post, self.engine, Sampling(samples, seed, self.workers, progress, cancelled))

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._engine = self._pool = None
