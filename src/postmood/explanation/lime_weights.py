"""LIME over a post's three slots in turn. The two that stay as they are keep their encodings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from postmood.core.errors import CancelledError
from postmood.core.parallel import chunked, ordered_map
from postmood.core.stages import Array
from postmood.explanation.regions import Regions
from postmood.explanation.result import ByLabel
from postmood.explanation.surrogate import Subsets
from postmood.explanation.words import Words
from postmood.inference.classifier import Classifier, EncodedPost
from postmood.preprocess.prepare import PreparedPost

Parts = dict[str, Regions | Words]
"""For each slot that holds something, by its name in `EncodedPost`."""


@dataclass(frozen=True)
class Sampling:
    samples: int
    seed: int
    workers: int
    progress: bool = False
    cancelled: Callable[[], bool] | None = None
    """It is asked before each batch, from any thread."""

    def stop_if_cancelled(self) -> None:
        if self.cancelled and self.cancelled():
            raise CancelledError("the explanation was cancelled")


def parts_of(post: PreparedPost, classifier: Classifier) -> Parts:
    seen = post.seen_by(classifier.manifest)
    parts: Parts = {}
    if seen.pixels is not None:
        parts["image"] = Regions(seen.pixels, classifier.manifest.image_side)
    if seen.text:  # which is the OCR text, if the post has nothing else
        parts["text"] = Words.read_by(classifier.tokenize, post.text or post.ocr_text or "")
    if seen.ocr_text:
        parts["ocr"] = Words.read_by(partial(classifier.tokenize, is_ocr=True), post.ocr_text or "")
    return {slot: found for slot, found in parts.items() if len(found)}


def probabilities_with(
    classifier: Classifier, whole: EncodedPost, slot: str, parts: Regions | Words, subsets: list[Array]
) -> list[Array]:
    """With only some of one slot's parts."""
    return probabilities_of(classifier, whole, slot, [parts.only(kept) for kept in subsets])


def probabilities_of(classifier: Classifier, whole: EncodedPost, slot: str, variants: Sequence[Any]) -> list[Array]:
    """With other images, or other texts, in one slot."""
    return [answer["probabilities"] for answer in classifier.judge(with_others(classifier, whole, slot, variants))]


def with_others(classifier: Classifier, whole: EncodedPost, slot: str, variants: Sequence[Any]) -> list[EncodedPost]:
    """The post with each of these images or texts in one slot."""
    encodings: list[Any]
    if slot == "image":
        encodings = classifier.encode_images(variants)
    else:
        tokens = [classifier.tokenize(text, is_ocr=slot == "ocr") for text in variants]
        encodings = classifier.encode_texts(tokens)
    changes: list[dict[str, Any]] = [{slot: encoding} for encoding in encodings]
    return [replace(whole, **change) for change in changes]


def lime_weights(
    parts: Parts, whole: EncodedPost, classifier: Classifier, sampling: Sampling
) -> dict[str, list[ByLabel]]:
    """For each slot, the weights of its parts."""
    draws: dict[type, Callable[..., Subsets]] = {Regions: Subsets.of_regions, Words: Subsets.of_words}
    subsets = {slot: draws[type(one)](len(one), sampling.samples, sampling.seed) for slot, one in parts.items()}

    def score(slot: str, batch: list[Array]) -> list[Array]:
        sampling.stop_if_cancelled()
        return probabilities_with(classifier, whole, slot, parts[slot], batch)

    weights = {}
    total, hidden = sum(len(one.kept) for one in subsets.values()), not sampling.progress or None
    with tqdm(desc="Explaining", total=total, unit="sample", disable=hidden, leave=False) as bar:
        for slot, drawn in subsets.items():
            batches, probabilities = chunked(drawn.kept, classifier.shapes.max_batch), []
            for batch in ordered_map(partial(score, slot), batches, sampling.workers):
                probabilities += batch
                bar.update(len(batch))
            rows = drawn.fit(np.array(probabilities)).round(6).tolist()
            weights[slot] = [dict(zip(classifier.manifest.labels, row, strict=True)) for row in rows]
    return weights
