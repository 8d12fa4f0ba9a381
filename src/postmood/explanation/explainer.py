"""One post's explanation, over any set of stages."""

import math
from dataclasses import replace

import cv2
import numpy as np

from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import Failure, Post
from postmood.core.stages import Array
from postmood.explanation.lime_weights import Sampling, lime_weights, parts_of
from postmood.explanation.passages import shortened
from postmood.explanation.picture import small_jpeg
from postmood.explanation.result import Explanation, OcrLine
from postmood.explanation.words import PASSAGE_CHARACTERS, PASSAGE_WORDS
from postmood.inference.classifier import Classifier, EncodedPost
from postmood.inference.engine import Engine
from postmood.inference.ocr.detection import Box
from postmood.inference.ocr.reader import with_readings
from postmood.preprocess.collage import Place, places
from postmood.preprocess.prepare import PreparedPost

_SAMPLE_RANGE = range(16, 100_001)


def explain(given: Post, engine: Engine, sampling: Sampling) -> Explanation:
    if sampling.samples not in _SAMPLE_RANGE or sampling.seed < 0:
        raise PostmoodError(f"samples must be from {_SAMPLE_RANGE[0]} to {_SAMPLE_RANGE[-1]:,}, and the seed 0 or more")
    sampling.stop_if_cancelled()
    post, ocr_lines = _read(given, engine)
    [result] = engine.classify([post])
    if isinstance(result, Failure):
        raise PostError(result.error)
    classifier = engine.classifier_for(post)
    manifest, parts = classifier.manifest, parts_of(post, classifier)
    first, second = np.argsort([-result.probabilities[label] for label in manifest.labels], kind="stable")[:2]
    [whole] = classifier.encode([post.seen_by(manifest)])
    evidence = classifier.judge([whole])[0]["evidence"]
    consistent, discrepant = (evidence[:, first] - evidence[:, second]).tolist()

    passages, weighed = shortened(parts, whole, classifier, first, sampling)
    parts |= passages
    weighted: dict[str, list] = {
        slot: parts[slot].weighted(weights)
        for slot, weights in lime_weights(parts, weighed, classifier, sampling).items()
    }
    words, ocr_words = weighted.get("text", []), weighted.get("ocr", [])
    return Explanation(
        result=replace(result, id=given.id),
        text=given.text or "",
        samples=sampling.samples,
        seed=sampling.seed,
        # With no text and no image, the model reads the OCR text in the text's slot.
        words=words if post.text else [],
        ocr_words=ocr_words if post.text else words + ocr_words,
        regions=weighted.get("image", []),
        ocr_lines=ocr_lines,
        image_alone=result.image_alone,
        text_alone=result.text_alone,
        consistent=consistent if manifest.decomposes else None,
        discrepant=discrepant if manifest.decomposes else None,
        heat_map=_heat_map(weighed, classifier, first),
        picture=None if post.pixels is None else small_jpeg(post.pixels),
        notes=[
            _passage_note("text" if slot == "text" and post.text else "OCR text", result.label) for slot in passages
        ],
    )


def _read(given: Post, engine: Engine) -> tuple[PreparedPost, list[OcrLine]]:
    """The post as prediction reads it, and the lines in its images, which prediction does not keep."""
    post = engine.prepare(given)
    if isinstance(post, Failure):
        raise PostError(post.error)
    if post.pixels is None or post.ocr_text is not None:
        return post, []
    readings = engine.ocr().read(post.images)
    return with_readings(post, readings), [
        _outlined(box, text, image, place, post.pixels)
        for image, place, reading in zip(post.images, places(post.images), readings, strict=True)
        for box, text in reading.lines
    ]


def _passage_note(name: str, label: str) -> str:
    return (
        f"the {name} has more than {PASSAGE_WORDS} words or {PASSAGE_CHARACTERS:,} characters, so the weights are for "
        f"the post with only the passage that speaks most for “{label}”"
    )


def _heat_map(whole: EncodedPost, classifier: Classifier, label: int) -> list[list[float]] | None:
    """How far the label's log-odds fall without each patch's features. It takes the head alone, and no gradients."""
    if whole.image is None or len(whole.image) < 4:
        return None
    patches, side = len(whole.image), math.isqrt(len(whole.image))

    def log_odds(dropped: int | None) -> float:
        assert whole.image is not None
        [answer] = classifier.judge([replace(whole, image=whole.image * (np.arange(patches) != dropped)[:, None])])
        probabilities = answer["probabilities"].astype(np.float64) + 1e-30
        return math.log(probabilities[label] / np.delete(probabilities, label).sum())

    grid = range(patches - side * side, patches)  # a class token comes before it
    return (log_odds(None) - np.array([log_odds(patch) for patch in grid])).reshape(side, side).round(5).tolist()


def _outlined(box: Box, text: str, image: Array, place: Place, pixels: Array) -> OcrLine:
    corners = cv2.boxPoints(((box.x, box.y), (box.length, box.height), math.degrees(box.angle))).astype(np.float64)
    corners = (corners + 0.5) / image.shape[1::-1] * (place.width, place.height) + (place.left, place.top)
    return OcrLine(text, [(x, y) for x, y in (corners / pixels.shape[1::-1]).clip(0, 1).round(4).tolist()])
