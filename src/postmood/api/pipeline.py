"""The whole job in this process: prepare, OCR, classify."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from postmood.api.predictor import Predictor
from postmood.backends.targets import Target, find_target
from postmood.core.checkpoint import DEFAULT_MODELS, Models, find_checkpoints
from postmood.core.errors import PostError, PostmoodError, needs_extra
from postmood.core.parallel import usable_cores
from postmood.core.posts import Failure, Outcome, Post
from postmood.export.bundles import checkpoint_bundle, ocr_bundle

if TYPE_CHECKING:
    from postmood.api.predictor import Steps
    from postmood.preprocess.prepare import PreparedPost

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
            from postmood.inference.classifier import Classifier
            from postmood.inference.engine import Router
            from postmood.inference.ocr.reader import OcrReader
            from postmood.preprocess.prepare import prepare

        runs_on = find_target(target) if isinstance(target, str) else target
        runs_on.check_available()
        default_workers = _GPU_WORKERS if runs_on.is_gpu else max(1, usable_cores() // threads)
        super().__init__(workers or default_workers, batch_size or (_GPU_BATCH_SIZE if runs_on.is_gpu else 1))
        checkpoints = find_checkpoints(model)

        def classifier(number: int) -> Classifier:
            bundle = checkpoint_bundle(checkpoints[number], runs_on)
            return Classifier(bundle, runs_on.stages_in(bundle, threads), runs_on.shapes)

        manifests = [checkpoint.manifest for checkpoint in checkpoints]
        router, ocr_stages = Router(manifests, classifier), ocr_bundle(runs_on)
        ocr = OcrReader(ocr_stages, runs_on.stages_in(ocr_stages, threads), runs_on.shapes, manifests[0].ocr_setting)
        self._prepare = prepare
        self._steps: Steps | None = ocr, router

    def predict_batch(self, posts: Sequence[Post | Failure]) -> list[Outcome]:
        with self._open_steps() as (ocr, router):
            outcomes = router.classify(ocr.fill_in([self._prepared(post) for post in posts]))
        return [replace(outcome, id=post.id) for post, outcome in zip(posts, outcomes, strict=True)]

    def _open_steps(self) -> "nullcontext[Steps]":
        if self._steps is None:
            raise PostmoodError("this pipeline is closed")
        return nullcontext(self._steps)

    def _prepared(self, post: Post | Failure) -> "PreparedPost | Failure":
        try:
            return post if isinstance(post, Failure) else self._prepare(*post.encoded())
        except PostError as error:
            return Failure(post.id, str(error))

    def close(self) -> None:
        self._steps = None
