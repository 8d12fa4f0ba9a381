"""The whole job in this process: prepare, OCR, classify."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from postmood.api.predictor import Predictor
from postmood.backends.targets import Target, find_target
from postmood.core.checkpoint import DEFAULT_MODELS, Models, find_checkpoints
from postmood.core.errors import PostmoodError, needs_extra
from postmood.core.parallel import usable_cores
from postmood.core.posts import Failure, Outcome, Post
from postmood.explanation.result import Explanation

if TYPE_CHECKING:
    from postmood.inference.engine import Engine

_GPU_WORKERS, _GPU_BATCH_SIZE = 4, 8


class Pipeline(Predictor):
    """Scores posts in this process. The first use of a model builds its graphs and caches them.

    Of several models, a post goes to the first that reads its script.
    `predict_many` runs `workers` batches of `batch_size` posts at once; the defaults suit the target.
    On a CPU each stage uses `threads` threads: for the least latency on one post, give it the cores.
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

        runs_on = find_target(target) if isinstance(target, str) else target
        runs_on.check_available()
        default_workers = _GPU_WORKERS if runs_on.is_gpu else max(1, usable_cores() // threads)
        super().__init__(workers or default_workers, batch_size or (_GPU_BATCH_SIZE if runs_on.is_gpu else 1))
        self._engine: Engine | None = Engine.local(find_checkpoints(model), runs_on, threads).load()

    def predict_batch(self, posts: Sequence[Post | Failure]) -> list[Outcome]:
        with self._open_engine() as engine:
            return engine.predict(posts)

    def _explain(
        self, post: Post, samples: int, seed: int, progress: bool, cancelled: Callable[[], bool] | None
    ) -> Explanation:
        with needs_extra("explain"):
            from postmood.explanation.explainer import explain
            from postmood.explanation.lime_weights import Sampling

        with self._open_engine() as engine:
            return explain(post, engine, Sampling(samples, seed, self.workers, progress, cancelled))

    def _open_engine(self) -> "nullcontext[Engine]":
        if self._engine is None:
            raise PostmoodError("this pipeline is closed")
        return nullcontext(self._engine)

    def close(self) -> None:
        self._engine = None
