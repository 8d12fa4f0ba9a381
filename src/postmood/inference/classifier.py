"""From posts with their OCR text to results, over any set of a checkpoint's stages."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from postmood.core.checkpoint import TOKENIZER_FILE, Manifest
from postmood.core.errors import PostError
from postmood.core.lexicon import Lexicon
from postmood.core.posts import ByLabel, Failure, Outcome, Result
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
from postmood.preprocess.prepare import PreparedPost, View
from postmood.preprocess.text import clean_text
from postmood.preprocess.tokens import Tokens, tokenizer_for

_MOSTLY_UNKNOWN = 0.5


@dataclass(frozen=True)
class EncodedText:
    tokens: Tokens
    features: list[Array]
    """One array for each window."""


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
        self._tokenize = tokenizer_for(tokenizer, manifest)
        self._lexicon = Lexicon.load(folder) if manifest.has_lexicon else None
        self._stages = {spec: load_stage(spec) for spec in manifest.stages}
        self.shapes = shapes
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
        views = {}
        for index, post in enumerate(posts):
            try:
                views[index] = self.views(post)
            except PostError as error:
                answers[index] = Failure(None, str(error)), None
        encoded = self.encode([seen for post in views.values() for seen in post.values()])
        judged = zip(encoded, self.judge(encoded), strict=True)
        for index, post_views in views.items():
            (whole, answer), *alone = islice(judged, len(post_views))
            probabilities = [answer["probabilities"], *(one["probabilities"] for _, one in alone)]
            result = self._result(posts[index], whole, dict(zip(post_views, probabilities, strict=True)))
            answers[index] = result, answer["representation"]
        return [answers[index] for index in range(len(posts))]

    def views(self, post: PreparedPost) -> dict[View, PreparedPost]:
        """What the model sees of the whole post, then of each of two modalities alone if it reads anything there."""
        views = {View.POST: post.seen_by(self.manifest)}
        for view in post.views[1:]:
            with suppress(PostError):
                views[view] = post.shown(view).seen_by(self.manifest)
        return views

    def tokenize(self, text: str, *, is_ocr: bool = False) -> Tokens:
        """The tokens of a text as it was given."""
        return self._tokenize(clean_text(text, self.manifest.format_version), is_ocr=is_ocr)

    def encode(self, posts: Sequence[PreparedPost]) -> list[EncodedPost]:
        """The posts are as `seen_by` leaves them. Each distinct image and text is encoded once."""
        slots = [slot for post in posts for slot in ((post.text, False), (post.ocr_text or "", True))]
        tokens = {(text, is_ocr): self._tokenize(text, is_ocr=is_ocr) for text, is_ocr in dict.fromkeys(slots)}
        texts = iter(self.encode_texts([tokens[slot] for slot in slots]))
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
        new = {ids.tobytes(): ids for text in texts for ids in text.windows if ids.tobytes() not in features}
        rows = [
            {"token_ids": padded(ids, (bucket(len(ids), self._token_buckets),)), "text_length": _scalar(len(ids))}
            for ids in new.values()
        ]
        for key, answer in zip(new, self._run(TEXT_ENCODER, rows), strict=True):
            features[key] = answer["text_features"]
            if key in self._empty_features:
                self._empty_features[key] = features[key].copy()
        return [EncodedText(text, [features[ids.tobytes()] for ids in text.windows]) for text in texts]

    def judge(self, posts: Sequence[EncodedPost]) -> list[Arrays]:
        """The head's outputs for each post. Each window of a long text is judged with the rest of its post."""
        counts = [max(len(post.text.features), len(post.ocr.features)) for post in posts]
        # One padded length lets a post's three views share one call. The head masks the padding.
        longest = max((len(text.tokens.windows[0]) for post in posts for text in (post.text, post.ocr)), default=0)
        length = bucket(longest, self._token_buckets)
        rows = [
            self._head_inputs(post, n, length) for post, count in zip(posts, counts, strict=True) for n in range(count)
        ]
        windows = iter(self._run(CODE_HEAD, rows))
        answers = [self._pooled(list(islice(windows, count))) for count in counts]
        if self._lexicon:
            for post, answer in zip(posts, answers, strict=True):
                own_logits = np.log(np.maximum(answer["probabilities"], 1e-30))
                logits = self._lexicon.blend(own_logits, post.text.tokens.ids, post.ocr.tokens.ids)
                odds = np.exp(logits - logits.max())
                answer["probabilities"] = (odds / odds.sum()).astype(np.float32)
        return answers

    def _head_inputs(self, post: EncodedPost, window: int, length: int) -> Arrays:
        """The text with fewer windows repeats them."""
        inputs = {
            "image_features": self._no_image if post.image is None else post.image,
            "has_image": _scalar(post.image is not None),
        }
        for slot, text in (("text", post.text), ("ocr", post.ocr)):
            inputs[f"{slot}_features"] = padded(text.features[window % len(text.features)], (length,))
            inputs[f"{slot}_length"] = _scalar(len(text.tokens.windows[0]))
        return inputs

    def _pooled(self, windows: list[Arrays]) -> Arrays:
        """The windows' mean. Neutral ones count for little, or a long story would drown its one verdict."""
        if len(windows) == 1:
            return windows[0]
        outputs = {name: np.stack([window[name] for window in windows]) for name in windows[0]}
        is_neutral = np.array([label.casefold() == "neutral" for label in self.manifest.labels])
        weights = (1 - outputs["probabilities"] @ is_neutral) ** 2 + 1e-6
        return {name: np.average(values, 0, weights).astype(np.float32) for name, values in outputs.items()}

    def _run(self, spec: StageSpec, rows: list[Arrays]) -> list[Arrays]:
        return run_rows(self._stages[spec], rows, self.shapes.batch_limit(spec)) if rows else []

    def _result(self, post: PreparedPost, encoded: EncodedPost, probabilities: dict[View, Array]) -> Result:
        manifest, warnings = self.manifest, list(post.warnings)
        for name, tokens in (("text", encoded.text.tokens), ("OCR text", encoded.ocr.tokens)):
            if tokens.was_cut:
                warnings.append(f"the {name} was cut to the model's {len(tokens.ids)} tokens")
            if tokens.unknown_share > _MOSTLY_UNKNOWN:
                warnings.append(f"most of the {name} is outside the model's vocabulary")
        labels = {view: manifest.labels[one.argmax()] for view, one in probabilities.items()}
        by_label: dict[View, ByLabel] = {
            view: dict(zip(manifest.labels, one.tolist(), strict=True)) for view, one in probabilities.items()
        }
        if len(labels) == len(View) and manifest.are_opposite(labels[View.IMAGE], labels[View.TEXT]):
            warnings.append(f"the image alone is {labels[View.IMAGE]}, but the text alone is {labels[View.TEXT]}")
        return Result(
            id=None,
            label=labels[View.POST],
            probabilities=by_label[View.POST],
            ocr_text=post.ocr_text or "",
            model=manifest.name,
            warnings=warnings,
            image_alone=by_label.get(View.IMAGE),
            text_alone=by_label.get(View.TEXT),
        )
