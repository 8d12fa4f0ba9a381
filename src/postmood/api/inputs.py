"""The forms in which a Python program may give its posts."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from postmood.core.errors import PostError, PostmoodError
from postmood.core.image_sources import file_bytes, is_url
from postmood.core.posts import Failure, Post, is_missing
from postmood.files.cells import flattened, looks_like_image
from postmood.files.columns import ColumnError, Columns, choose_columns
from postmood.files.survey import surveyed


def check_is_not_text(image: object) -> None:
    """The image is `predict`'s first argument, and a text is easily put there."""
    is_unknown = isinstance(image, str) and image and not (is_url(image) or looks_like_image(image))
    if is_unknown and not str(image).startswith("data:") and not os.path.exists(str(image)):  # noqa: PTH110 (never raises)
        start = repr(str(image)[:40])
        raise PostError(f"cannot read the image {start}: there is no such file. If it is a text, write text={start}")


def as_posts(items: Iterable[Any]) -> Iterator[Post | Failure]:
    # Each of these can be iterated, but over its letters or its columns' names.
    if isinstance(items, str | bytes | Mapping):
        raise PostmoodError(f"give a list of posts, not one {type(items).__name__}; for one post, use predict")
    if hasattr(items, "columns") and hasattr(items, "dtypes"):
        raise PostmoodError("for a DataFrame, use predict_frame")
    return map(as_post, items)


def as_post(item: Any) -> Post | Failure:
    post = _post(item)
    if isinstance(post, Failure) or post.image is None or isinstance(post.image, str | bytes | Path):
        return post
    try:
        return replace(post, image=[_snapshot(image) for image in post.images])
    except PostError as error:
        return Failure(post.id, str(error))


def _post(item: Any) -> Post | Failure:
    if isinstance(item, Post | Failure):
        return item
    if isinstance(item, str) or is_missing(item):
        return Post(text=item)
    if isinstance(item, Mapping):
        record = flattened(item)
        try:
            layout, _ = choose_columns(surveyed([record]), Columns(), "the post")
        except ColumnError as error:
            return Failure(Post(id=record.get("id")).id, f"{error.problem}; call the key to read '{error.role}'")
        return layout.post(record, None, Path())
    if not isinstance(item, list | tuple) and (looks_like_image(item) or hasattr(item, "read")):
        return Post(image=item)
    return Failure(None, f"a post must be a Post, a string, an image or a dict, not {type(item).__name__}")


def _snapshot(image: Any) -> Any:
    """Posts are read ahead, and by a post's turn its file may be closed, or its array filled with the next frame."""
    if hasattr(image, "read"):
        return file_bytes(image)
    if not isinstance(image, np.ndarray) and not hasattr(image, "getbands"):
        return image
    try:
        return image.copy()
    except Exception as error:  # Pillow decodes a file only now, and its decoders raise many types.
        raise PostError(f"the PIL image is damaged or closed: {error}") from error
