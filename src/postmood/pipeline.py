"""The whole job in this process: prepare, OCR, classify."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

from postmood.bundles import checkpoint_bundle, ocr_bundle
from postmood.checkpoint import DEFAULT_MODEL, Checkpoint
from postmood.errors import PostError, PostmoodError, needs_extra
from postmood.parallel import usable_cores
from postmood.posts import Failure, Outcome, Post
from postmood.predictor import Predictor
from postmood.targets import Target, find_target

_GPU_WORKERS, _GPU_BATCH_SIZE = 4, 8


class Pipeline(Predictor):
    """Scores posts in this process. The first use of a model builds its graphs and caches them.

    `predict_many` runs `workers` batches of `batch_size` posts at once; the defaults suit the target.
    On a CPU each stage uses `threads` threads: for the least latency on one post, give it the cores.
    """

    def __init__(
        self,
        model: str | PathLike[str] = DEFAULT_MODEL,
        *,
        target: str | Target = "cpu",
        workers: int | None = None,
        batch_size: int | None = None,
        threads: int = 1,
    ) -> None:
        with needs_extra("local"):
            from postmood.classifier import Classifier
            from postmood.ocr.reader import OcrReader
            from postmood.preprocess.prepare import prepare

        runs_on = find_target(target) if isinstance(target, str) else target
        runs_on.check_available()
        default_workers = _GPU_WORKERS if runs_on.is_gpu else max(1, usable_cores() // threads)
        super().__init__(workers or default_workers, batch_size or (_GPU_BATCH_SIZE if runs_on.is_gpu else 1))
        checkpoint_stages, ocr_stages = checkpoint_bundle(Checkpoint.find(model), runs_on), ocr_bundle(runs_on)
        self._prepare = prepare
        self._steps: tuple[OcrReader, Classifier] | None = (
            OcrReader(ocr_stages, runs_on.stages_in(ocr_stages, threads), runs_on.shapes),
            Classifier(checkpoint_stages, runs_on.stages_in(checkpoint_stages, threads), runs_on.shapes),
        )

    def predict_batch(self, posts: Sequence[Post | Failure]) -> list[Outcome]:
        if self._steps is None:
            raise PostmoodError("this pipeline is closed")
        ocr, classifier = self._steps
        prepared, failures = [], {}
        for index, post in enumerate(posts):
            if isinstance(post, Failure):
                failures[index] = post
                continue
            try:
                prepared.append(self._prepare(*post.encoded()))
            except PostError as error:
                failures[index] = Failure(post.id, str(error))
        results = iter(classifier.classify(ocr.fill_in(prepared)))
        return [failures.get(index) or replace(next(results), id=post.id) for index, post in enumerate(posts)]

    def close(self) -> None:
        self._steps = None
