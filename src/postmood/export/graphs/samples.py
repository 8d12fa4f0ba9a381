"""Distinct, realistic inputs of any shape for a stage, made from the example posts."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from postmood.core.posts import Post
from postmood.core.stages import CODE_HEAD, LINE_HEIGHT, RECOGNIZER, TEXT_ENCODER, Array, Arrays, StageSpec, padded
from postmood.examples import POSTS_FILE
from postmood.files.posts import read_posts
from postmood.preprocess.images import decode_image, resized
from postmood.preprocess.text import clean_text
from postmood.preprocess.tokens import TextTokenizer


@cache
def _examples() -> tuple[list[Array], list[str]]:
    posts = [post for post in read_posts(POSTS_FILE) if isinstance(post, Post)]
    images = [decode_image(post.image_bytes()) for post in posts if post.image]
    return images, [clean_text(post.text) for post in posts if post.text]


def sample_batch(
    spec: StageSpec, shapes: Mapping[str, tuple[int, ...]], size: int, tokenize: TextTokenizer | None = None
) -> Arrays:
    rows = [_sample_row(spec, shapes, index, tokenize) for index in range(size)]
    return {t.name: np.stack([row[t.name] for row in rows]).astype(t.dtype) for t in spec.inputs}


def _sample_row(
    spec: StageSpec, shapes: Mapping[str, tuple[int, ...]], index: int, tokenize: TextTokenizer | None
) -> Arrays:
    images, texts = _examples()
    words = " ".join(texts * 8).split()[5 * index % 160 :]
    if spec is TEXT_ENCODER:
        assert tokenize is not None
        # The second row is empty text; the others are of mixed lengths, up to all that fits.
        text = " ".join(words[: 0 if index == 1 else len(words) // (1 + index)])
        ids = tokenize(text, is_ocr=index % 2 == 1).windows[0]
        ids = np.append(ids[:-1][: shapes["token_ids"][0] - 1], ids[-1])  # a cut text keeps its end token
        return {"token_ids": padded(ids, shapes["token_ids"]), "text_length": np.array([len(ids)])}
    if spec is CODE_HEAD:
        random = np.random.default_rng(index)
        tokens = shapes["text_features"][0]
        lengths = {name: random.integers(2, tokens + 1, 1) for name in ("text_length", "ocr_length")}
        features = {name: random.standard_normal(shape) for name, shape in shapes.items() if name.endswith("features")}
        return features | lengths | {"has_image": np.array([index != 1])}
    height, width, _ = shapes["pixels"]
    if spec is RECOGNIZER:
        strip = Image.new("RGB", (width, LINE_HEIGHT), (255 - index, 240, 220))
        ImageDraw.Draw(strip).text((4, 4), " ".join(words[:40]), "black", ImageFont.load_default(34))
        return {"pixels": np.asarray(strip)}
    return {"pixels": np.roll(resized(images[index % len(images)], width, height), index // len(images), axis=1)}
