"""One post's explanation, over any set of stages."""

import io
import math
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import Post
from postmood.core.stages import Array
from postmood.explanation.lime_weights import Sampling, lime_weights
from postmood.explanation.result import Explanation, OcrLine
from postmood.inference.classifier import Classifier, EncodedPost
from postmood.inference.engine import Router
from postmood.inference.ocr.detection import Box
from postmood.inference.ocr.layout import in_reading_order
from postmood.inference.ocr.reader import OcrReader
from postmood.preprocess.images import scaled
from postmood.preprocess.prepare import PreparedPost, prepare

_SAMPLE_RANGE = range(16, 100_001)
_PICTURE_PIXELS = 640 * 640


def explain(given: Post, ocr: OcrReader, router: Router, sampling: Sampling) -> Explanation:
    if sampling.samples not in _SAMPLE_RANGE or sampling.seed < 0:
        raise PostmoodError(f"samples must be from {_SAMPLE_RANGE[0]} to {_SAMPLE_RANGE[-1]:,}, and the seed 0 or more")
    post, ocr_lines = prepare(*given.encoded()), []
    if post.ocr_text is None and post.pixels is not None:
        lines = ocr.lines(post.pixels)
        ocr_lines = [_outlined(box, text, post.pixels) for box, text in lines]
        post = replace(post, ocr_text=in_reading_order(lines))
    classifier = router.classifier_for(post)
    manifest, views = classifier.manifest, _views(post, classifier)
    encoded = dict(zip(views, classifier.encode(list(views.values())), strict=True))
    answers = dict(zip(views, classifier.judge(list(encoded.values())), strict=True))
    verdicts = {
        view: dict(zip(manifest.labels, one["probabilities"].tolist(), strict=True)) for view, one in answers.items()
    }
    probabilities = answers["both"]["probabilities"]
    first, second = np.argsort(-probabilities, kind="stable")[:2]
    consistent, discrepant = (answers["both"]["evidence"][:, first] - answers["both"]["evidence"][:, second]).tolist()
    words, ocr_words, regions = lime_weights(post, encoded["both"], classifier, sampling)
    return Explanation(
        result=replace(classifier.result(post, encoded["both"], probabilities), id=given.id),
        text=given.text or "",
        samples=sampling.samples,
        seed=sampling.seed,
        words=words,
        ocr_words=ocr_words,
        regions=regions,
        ocr_lines=ocr_lines,
        image_alone=verdicts.get("image"),
        text_alone=verdicts.get("text"),
        consistent=consistent if manifest.decomposes else None,
        discrepant=discrepant if manifest.decomposes else None,
        heat_map=_heat_map(encoded["both"], classifier, first),
        picture=None if post.pixels is None else _picture(post.pixels),
    )


def _views(post: PreparedPost, classifier: Classifier) -> dict[str, PreparedPost]:
    """The post, and each of two modalities alone if the model reads anything in it. OCR text goes with its image."""
    views = {"both": post.seen_by(classifier.manifest)}
    if post.text and post.pixels is not None:
        for name, view in (("image", replace(post, text="")), ("text", replace(post, pixels=None, ocr_text=""))):
            with suppress(PostError):
                views[name] = view.seen_by(classifier.manifest)
    return views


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


def _outlined(box: Box, text: str, pixels: Array) -> OcrLine:
    corners = cv2.boxPoints(((box.x, box.y), (box.length, box.height), math.degrees(box.angle))).astype(np.float64)
    return OcrLine(text, [(x, y) for x, y in ((corners + 0.5) / pixels.shape[1::-1]).clip(0, 1).round(4).tolist()])


def _picture(pixels: Array) -> bytes:
    """Drawn anew, so that a shared report carries none of the file's metadata."""
    buffer, (height, width, _) = io.BytesIO(), pixels.shape
    scale = min(1, math.sqrt(_PICTURE_PIXELS / (height * width)), 4096 / max(height, width))
    Image.fromarray(scaled(pixels, scale)).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
