"""From posts with their OCR text to results, over any set of a checkpoint's stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from postmood.core.checkpoint import TOKENIZER_FILE, Manifest
from postmood.core.errors import PostError
from postmood.core.lexicon import Lexicon
from postmood.core.posts import Failure, Outcome, Result
from postmood.core.stages import (
    CODE_HEAD,
    IMAGE_ENCODER,
    TEXT_ENCODER,
    Array,
    Arrays,
    Shapes,
    Stage,
    StageSpec,
    bucket,
    padded,
    run_rows,
)
from postmood.preprocess.images import resized
from postmood.preprocess.prepare import PreparedPost
from postmood.preprocess.tokens import Tokens, tokenizer_for

_MOSTLY_UNKNOWN = 0.5


@dataclass(frozen=True)
class EncodedText:
    tokens: Tokens
    features: Array


@dataclass(frozen=True)
class EncodedPost:
    image: Array | None
    text: EncodedText
    ocr: EncodedText


def _scalar(value: int) -> Array:
    return np.array([value], np.int32)


class Classifier:
    def __init__(self, folder: Path, load_stage: Callable[[StageSpec], Stage], shapes: Shapes) -> None:
        self.manifest = manifest = Manifest.load(folder)
        tokenizer = (folder / TOKENIZER_FILE).read_text("utf-8") if manifest.text_encoder else None
        self.tokenize = tokenizer_for(tokenizer, manifest.text_length)
        self._lexicon = Lexicon.load(folder) if manifest.has_lexicon else None
        self._stages = {spec: load_stage(spec) for spec in manifest.stages}
        self.shapes = shapes
        self._token_buckets = shapes.token_buckets(manifest.text_length)
        self._no_image = np.zeros((manifest.image_patches, manifest.feature_width), np.float32)
        # About half of all posts have no OCR text, and its features are a constant.
        self._empty_features: dict[bytes, Array | None] = {
            self.tokenize("", is_ocr=is_ocr).ids.tobytes(): None if tokenizer else self._no_image[:1]
            for is_ocr in (False, True)
        }

    def classify(self, posts: Sequence[PreparedPost]) -> list[tuple[Outcome, Array | None]]:
        """Each outcome, without its id, and the vector that its label was read from."""
        answers: dict[int, tuple[Outcome, Array | None]] = {}
        seen = {}
        for index, post in enumerate(posts):
            try:
                seen[index] = post.seen_by(self.manifest)
            except PostError as error:
                answers[index] = Failure(None, str(error)), None
        encoded = self.encode(list(seen.values()))
        for index, one, answer in zip(seen, encoded, self.judge(encoded), strict=True):
            answers[index] = self.result(posts[index], one, answer["probabilities"]), answer["representation"]
        return [answers[index] for index in range(len(posts))]

    def encode(self, posts: Sequence[PreparedPost]) -> list[EncodedPost]:
        """The posts are as `seen_by` leaves them. Each distinct image and text is encoded once."""
        pairs = [(self.tokenize(post.text), self.tokenize(post.ocr_text or "", is_ocr=True)) for post in posts]
        texts = iter(self.encode_texts([tokens for pair in pairs for tokens in pair]))
        images = iter(self.encode_images([post.pixels for post in posts if post.pixels is not None]))
        return [EncodedPost(None if post.pixels is None else next(images), next(texts), next(texts)) for post in posts]

    def encode_images(self, images: Sequence[Array]) -> list[Array]:
        side = self.manifest.image_side
        distinct = {id(pixels): pixels for pixels in images}
        rows = [{"pixels": resized(pixels, side, side)} for pixels in distinct.values()]
        answers = dict(zip(distinct, self._run(IMAGE_ENCODER, rows), strict=True))
        return [answers[id(pixels)]["image_features"] for pixels in images]

    def encode_texts(self, texts: Sequence[Tokens]) -> list[EncodedText]:
        features = {key: known for key, known in self._empty_features.items() if known is not None}
        new = {text.ids.tobytes(): text.ids for text in texts if text.ids.tobytes() not in features}
        rows = [
            {"token_ids": padded(ids, (bucket(len(ids), self._token_buckets),)), "text_length": _scalar(len(ids))}
            for ids in new.values()
        ]
        for key, answer in zip(new, self._run(TEXT_ENCODER, rows), strict=True):
            features[key] = answer["text_features"]
            if key in self._empty_features:
                self._empty_features[key] = features[key].copy()
        return [EncodedText(text, features[text.ids.tobytes()]) for text in texts]

    def judge(self, posts: Sequence[EncodedPost]) -> list[Arrays]:
        """The head's outputs for each post."""
        answers = self._run(CODE_HEAD, [self._head_inputs(post) for post in posts])
        if self._lexicon:
            for post, answer in zip(posts, answers, strict=True):
                own_logits = np.log(np.maximum(answer["probabilities"], 1e-30))
                logits = self._lexicon.blend(own_logits, post.text.tokens.ids, post.ocr.tokens.ids)
                odds = np.exp(logits - logits.max())
                answer["probabilities"] = (odds / odds.sum()).astype(np.float32)
        return answers

    def _head_inputs(self, post: EncodedPost) -> Arrays:
        text_length, ocr_length = len(post.text.tokens.ids), len(post.ocr.tokens.ids)
        length = bucket(max(text_length, ocr_length), self._token_buckets)
        return {
            "image_features": self._no_image if post.image is None else post.image,
            "has_image": _scalar(post.image is not None),
            "text_features": padded(post.text.features, (length,)),
            "text_length": _scalar(text_length),
            "ocr_features": padded(post.ocr.features, (length,)),
            "ocr_length": _scalar(ocr_length),
        }

    def _run(self, spec: StageSpec, rows: list[Arrays]) -> list[Arrays]:
        return run_rows(self._stages[spec], rows, self.shapes.batch_limit(spec)) if rows else []

    def result(self, post: PreparedPost, encoded: EncodedPost, probabilities: Array) -> Result:
        manifest, warnings = self.manifest, []
        for name, tokens in (("text", encoded.text.tokens), ("OCR text", encoded.ocr.tokens)):
            if tokens.was_cut:
                warnings.append(f"the {name} was cut to the model's {manifest.text_length} tokens")
            if tokens.unknown_share > _MOSTLY_UNKNOWN:
                warnings.append(f"most of the {name} is outside the model's vocabulary")
        by_label = dict(zip(manifest.labels, probabilities.tolist(), strict=True))
        label = manifest.labels[probabilities.argmax()]
        return Result(None, label, by_label, post.ocr_text or "", manifest.name, warnings)
