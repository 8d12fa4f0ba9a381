"""One post's explanation, over any set of stages."""

import io
import math
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import Failure, Post
from postmood.core.stages import Array
from postmood.explanation.lime_weights import Sampling, lime_weights
from postmood.explanation.result import Explanation, OcrLine
from postmood.inference.classifier import Classifier, EncodedPost
from postmood.inference.engine import Engine
from postmood.inference.ocr.detection import Box
from postmood.inference.ocr.layout import in_reading_order
from postmood.preprocess.collage import Place, places
from postmood.preprocess.images import scaled
from postmood.preprocess.prepare import joined_ocr_text, prepare

_SAMPLE_RANGE = range(16, 100_001)
_PICTURE_PIXELS = 640 * 640


def explain(given: Post, engine: Engine, sampling: Sampling) -> Explanation:
    if sampling.samples not in _SAMPLE_RANGE or sampling.seed < 0:
        raise PostmoodError(f"samples must be from {_SAMPLE_RANGE[0]} to {_SAMPLE_RANGE[-1]:,}, and the seed 0 or more")
    post, ocr_lines = prepare(*given.encoded()), []
    if post.ocr_text is None and post.pixels is not None:
        lines = [engine.ocr().lines(image) for image in post.images]
        for image, place, found in zip(post.images, places(post.images), lines, strict=True):
            ocr_lines += [_outlined(box, text, image, place, post.pixels) for box, text in found]
        post = replace(post, ocr_text=joined_ocr_text(map(in_reading_order, lines)))
    classifier = engine.classifier_for(post)
    [(result, _)] = classifier.classify([post])
    if isinstance(result, Failure):
        raise PostError(result.error)
    manifest = classifier.manifest
    [whole] = classifier.encode([post.seen_by(manifest)])
    [answer] = classifier.judge([whole])
    probabilities = answer["probabilities"]
    first, second = np.argsort(-probabilities, kind="stable")[:2]
    consistent, discrepant = (answer["evidence"][:, first] - answer["evidence"][:, second]).tolist()
    words, ocr_words, regions = lime_weights(post, whole, classifier, sampling)
    return Explanation(
        result=replace(result, id=given.id),
        text=given.text or "",
        samples=sampling.samples,
        seed=sampling.seed,
        words=words,
        ocr_words=ocr_words,
        regions=regions,
        ocr_lines=ocr_lines,
        image_alone=result.image_alone,
        text_alone=result.text_alone,
        consistent=consistent if manifest.decomposes else None,
        discrepant=discrepant if manifest.decomposes else None,
        heat_map=_heat_map(whole, classifier, first),
        picture=None if post.pixels is None else _picture(post.pixels),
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


def _picture(pixels: Array) -> bytes:
    """Drawn anew, so that a shared report carries none of the file's metadata."""
    buffer, (height, width, _) = io.BytesIO(), pixels.shape
    scale = min(1, math.sqrt(_PICTURE_PIXELS / (height * width)), 4096 / max(height, width))
    Image.fromarray(scaled(pixels, scale)).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
