"""Giving each post to the first checkpoint that reads its script."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from threading import Lock

from postmood.core.checkpoint import Manifest
from postmood.core.errors import PostError
from postmood.core.posts import Failure, Outcome
from postmood.inference.classifier import Classifier
from postmood.preprocess.prepare import PreparedPost
from postmood.preprocess.scripts import BENGALI, holds_bengali


class Router:
    """Only the first checkpoint is loaded before a post needs it."""

    def __init__(self, manifests: Sequence[Manifest], load: Callable[[int], Classifier]) -> None:
        self._manifests, self._load = manifests, load
        self._classifiers, self._loading = {0: load(0)}, Lock()

    def classify(self, posts: Sequence[PreparedPost | Failure]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        chosen: dict[Classifier, dict[int, PreparedPost]] = defaultdict(dict)
        for index, post in enumerate(posts):
            try:
                if isinstance(post, Failure):
                    outcomes[index] = post
                else:
                    chosen[self.classifier_for(post)][index] = post
            except PostError as error:
                outcomes[index] = Failure(None, str(error))
        for classifier, group in chosen.items():
            answers = classifier.classify(list(group.values()))
            outcomes |= {index: outcome for index, (outcome, _) in zip(group, answers, strict=True)}
        return [outcomes[index] for index in range(len(posts))]

    def classifier_for(self, post: PreparedPost) -> Classifier:
        able = [number for number, manifest in enumerate(self._manifests) if manifest.reads_script(post.script)]
        if not able:
            raise PostError(f"the post is mostly in the {post.script} script, which no loaded model reads")
        if holds_bengali(post.ocr_text or ""):
            able.sort(key=lambda number: not self._manifests[number].reads_script(BENGALI))
        return self._classifier(able[0])

    def _classifier(self, number: int) -> Classifier:
        if number not in self._classifiers:
            with self._loading:
                if number not in self._classifiers:
                    self._classifiers[number] = self._load(number)
        return self._classifiers[number]
