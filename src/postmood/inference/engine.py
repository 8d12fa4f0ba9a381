"""One post's path, from top to bottom. Every interface scores and reads posts through an `Engine`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Generic, Self, TypeVar

from postmood.backends.base import Target
from postmood.core.checkpoint import Checkpoint, Manifest
from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import Failure, Outcome, Post
from postmood.inference.classifier import Classifier
from postmood.inference.ocr.reader import OcrReader
from postmood.inference.routing import model_for
from postmood.inference.stages import LocalStages, Stages
from postmood.preprocess.prepare import PreparedPost, prepare

T = TypeVar("T")


class Engine:
    """Owns the OCR reader and each model's classifier. Each is loaded when it is first needed, or by `load`."""

    def __init__(
        self,
        manifests: Sequence[Manifest],
        load_ocr: Callable[[], OcrReader],
        load_classifier: Callable[[int], Classifier],
    ) -> None:
        self.manifests = manifests
        self.ocr = _Lazy(load_ocr)
        self.classifiers = [_Lazy(partial(load_classifier, number)) for number in range(len(manifests))]

    @classmethod
    def over(cls, manifests: Sequence[Manifest], stages: Stages) -> Self:
        def load_classifier(number: int) -> Classifier:
            bundle = stages.bundle(number)
            return Classifier(bundle, partial(stages.stage, bundle), stages.shapes)

        return cls(manifests, partial(_ocr_reader, manifests[0].ocr_setting, stages), load_classifier)

    @classmethod
    def local(cls, checkpoints: Sequence[Checkpoint], target: Target, threads: int = 1) -> Self:
        """An engine whose stages run in this process, from the cache's graphs."""
        return cls.over([checkpoint.manifest for checkpoint in checkpoints], LocalStages(checkpoints, target, threads))

    @staticmethod
    def local_ocr(setting: str, target: Target, threads: int = 1) -> OcrReader:
        """The reader of a local engine. Training needs it before there is a checkpoint."""
        return _ocr_reader(setting, LocalStages([], target, threads))

    def load(self) -> Self:
        """Load OCR and the first model now, so that a fault in either is raised and not blamed on a post."""
        self.classifiers[0]()
        self.ocr()
        return self

    def predict(self, posts: Sequence[Post | Failure]) -> list[Outcome]:
        """One outcome for each post. A post that fails at any step passes through the rest as a `Failure`."""
        prepared = [self.prepare(post) for post in posts]
        outcomes = self.classify(self.read_images(prepared))
        return [replace(outcome, id=post.id) for post, outcome in zip(posts, outcomes, strict=True)]

    def prepare(self, post: Post | Failure) -> PreparedPost | Failure:
        try:
            return post if isinstance(post, Failure) else prepare(*post.encoded())
        except PostError as error:
            return Failure(post.id, str(error))

    def read_images(self, posts: Sequence[PreparedPost | Failure]) -> list[PreparedPost | Failure]:
        return self.ocr().fill_in(posts)

    def classify(self, posts: Sequence[PreparedPost | Failure]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        groups: dict[Classifier, dict[int, PreparedPost]] = defaultdict(dict)
        for index, post in enumerate(posts):
            try:
                if isinstance(post, Failure):
                    outcomes[index] = post
                else:
                    groups[self.classifier_for(post)][index] = post
            except PostmoodError as error:  # A later model that cannot be loaded fails only the posts that need it.
                outcomes[index] = Failure(None, str(error))
        for classifier, group in groups.items():
            answers = classifier.classify(list(group.values()))
            outcomes |= {index: outcome for index, (outcome, _) in zip(group, answers, strict=True)}
        return [outcomes[index] for index in range(len(posts))]

    def classifier_for(self, post: PreparedPost) -> Classifier:
        return self.classifiers[model_for(post, self.manifests)]()


def _ocr_reader(setting: str, stages: Stages) -> OcrReader:
    bundle = stages.bundle(None)
    return OcrReader(bundle, partial(stages.stage, bundle), stages.shapes, setting)


class _Lazy(Generic[T]):
    """Loads its value on the first call, once however many threads ask."""

    def __init__(self, load: Callable[[], T]) -> None:
        self._load, self._loading = load, Lock()
        self._value: T | None = None

    def __call__(self) -> T:
        with self._loading:
            if self._value is None:
                self._value = self._load()
            return self._value
