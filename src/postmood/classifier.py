"""From posts with their OCR text to results, over any set of a checkpoint's stages."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from postmood.checkpoint import Manifest
from postmood.errors import PostError
from postmood.posts import Failure, Outcome, Result
from postmood.preprocess.images import resized
from postmood.preprocess.prepare import PreparedPost
from postmood.preprocess.tokens import Tokens, tokenizer_for
from postmood.stages import (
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

TOKENIZER_FILE = "tokenizer.json"
_MOSTLY_UNKNOWN = 0.5


def _scalar(value: int) -> Array:
    return np.array([value], np.int32)


class Classifier:
    def __init__(self, folder: Path, load_stage: Callable[[StageSpec], Stage], shapes: Shapes) -> None:
        self._manifest = manifest = Manifest.load(folder)
        tokenizer = (folder / TOKENIZER_FILE).read_text("utf-8") if manifest.text_encoder else None
        self._tokenize = tokenizer_for(tokenizer, manifest.text_length)
        self._stages = {spec: load_stage(spec) for spec in manifest.stages}
        self._max_batch = shapes.max_batch
        self._token_buckets = shapes.token_buckets(manifest.text_length)
        self._no_image = np.zeros((manifest.image_patches, manifest.feature_width), np.float32)
        # About half of all posts have no OCR text, and its features are a constant.
        self._empty_features: dict[bytes, Array | None] = {
            self._tokenize("", is_ocr=is_ocr).ids.tobytes(): None if tokenizer else self._no_image[:1]
            for is_ocr in (False, True)
        }

    def classify(self, posts: Sequence[PreparedPost]) -> list[tuple[Outcome, Array | None]]:
        """Each outcome, without its id, and the vector that its label was read from."""
        answers: dict[int, tuple[Outcome, Array | None]] = {}
        seen = {}
        for index, post in enumerate(posts):
            try:
                seen[index] = post.seen_by(self._manifest)
            except PostError as error:
                answers[index] = Failure(None, str(error)), None
        pairs = [
            (self._tokenize(post.text), self._tokenize(post.ocr_text or "", is_ocr=True)) for post in seen.values()
        ]
        for index, pair, answer in zip(seen, pairs, self._run_stages(list(seen.values()), pairs), strict=True):
            answers[index] = self._result(posts[index], answer["probabilities"], *pair), answer["representation"]
        return [answers[index] for index in range(len(posts))]

    def _run_stages(self, posts: list[PreparedPost], pairs: list[tuple[Tokens, Tokens]]) -> list[Arrays]:
        text_features = iter(self._encode_texts([tokens.ids for pair in pairs for tokens in pair]))
        image_features = iter(self._encode_images([post.pixels for post in posts if post.pixels is not None]))
        rows = []
        for post, (text, ocr) in zip(posts, pairs, strict=True):
            length = bucket(max(len(text.ids), len(ocr.ids)), self._token_buckets)
            rows.append(
                {
                    "image_features": self._no_image if post.pixels is None else next(image_features),
                    "has_image": _scalar(post.pixels is not None),
                    "text_features": padded(next(text_features), (length,)),
                    "text_length": _scalar(len(text.ids)),
                    "ocr_features": padded(next(text_features), (length,)),
                    "ocr_length": _scalar(len(ocr.ids)),
                }
            )
        return self._run(CODE_HEAD, rows)

    def _run(self, spec: StageSpec, rows: list[Arrays]) -> list[Arrays]:
        return run_rows(self._stages[spec], rows, self._max_batch) if rows else []

    def _encode_images(self, images: list[Array]) -> list[Array]:
        side = self._manifest.image_side
        rows = {id(pixels): {"pixels": resized(pixels, side, side)} for pixels in images}  # views of a post share one
        answers = dict(zip(rows, self._run(IMAGE_ENCODER, list(rows.values())), strict=True))
        return [answers[id(pixels)]["image_features"] for pixels in images]

    def _encode_texts(self, sequences: list[Array]) -> list[Array]:
        features = {key: known for key, known in self._empty_features.items() if known is not None}
        new = {ids.tobytes(): ids for ids in sequences if ids.tobytes() not in features}
        rows = [
            {"token_ids": padded(ids, (bucket(len(ids), self._token_buckets),)), "text_length": _scalar(len(ids))}
            for ids in new.values()
        ]
        for key, answer in zip(new, self._run(TEXT_ENCODER, rows), strict=True):
            features[key] = answer["text_features"]
            if key in self._empty_features:
                self._empty_features[key] = features[key].copy()
        return [features[ids.tobytes()] for ids in sequences]

    def _result(self, post: PreparedPost, probabilities: Array, text: Tokens, ocr: Tokens) -> Result:
        manifest, warnings = self._manifest, []
        for name, tokens in (("text", text), ("OCR text", ocr)):
            if tokens.was_cut:
                warnings.append(f"the {name} was cut to the model's {manifest.text_length} tokens")
            if tokens.unknown_share > _MOSTLY_UNKNOWN:
                warnings.append(f"most of the {name} is outside the model's vocabulary")
        by_label = dict(zip(manifest.labels, probabilities.tolist(), strict=True))
        label = manifest.labels[probabilities.argmax()]
        return Result(None, label, by_label, post.ocr_text or "", manifest.name, warnings)
