"""A result as one flat row, and the user's own columns beside it."""

import json
import os
from base64 import b64encode
from collections.abc import Collection, Iterable, Sequence
from datetime import date, time
from pathlib import Path
from typing import Any

from postmood.core.image_sources import is_data_uri
from postmood.core.posts import Post, is_missing
from postmood.files.names import Record, key_of_name
from postmood.files.posts import Row

PREFIXES = {"probabilities": "probability_", "image_alone": "image_alone_", "text_alone": "text_alone_"}
"""Each of these fields becomes a column for each label."""
POST_TEXT, POST_IMAGES = "post_text", "post_images"
"""What was scored, whichever columns it came from. A report reads these."""
_OTHER_FIELDS = ("id", "label", "ocr_text", "model", "warnings", "error")
_RESERVED = {*_OTHER_FIELDS, *PREFIXES, POST_TEXT, POST_IMAGES}


def result_columns(labels: Collection[str]) -> list[str]:
    whole, *alone = ([prefix + label for label in labels] for prefix in PREFIXES.values())
    return [*_OTHER_FIELDS[:2], *whole, *_OTHER_FIELDS[2:], *alone[0], *alone[1]]


def flat_result(result: Record) -> Record:
    """Any other columns that `result` has are passed on."""
    flat = {name: value for name, value in result.items() if name not in PREFIXES}
    for field, prefix in PREFIXES.items():
        flat |= {prefix + label: value for label, value in (result.get(field) or {}).items()}
    if isinstance(flat.get("warnings"), list):
        flat["warnings"] = "; ".join(flat["warnings"])
    return flat


def kept_names(columns: Iterable[str], reserved: Collection[str] = _RESERVED) -> dict[str, str]:
    """New names for those of the user's columns that a result also has: `label` becomes `input_label`."""
    columns = list(columns)
    taken, clashing, renamed = set(map(key_of_name, columns)), set(map(key_of_name, reserved)), {}
    for name in columns:
        # `Label` and `label` are one name to a database, and to postmood's own reader.
        if key_of_name(name) in clashing or name.lower().startswith(tuple(PREFIXES.values())):
            new = f"input_{name}"
            while key_of_name(new) in taken:
                new = f"input_{new}"
            taken.add(key_of_name(new))
            renamed[name] = new
    return renamed


class KeptColumns:
    """Gives the cells that `--keep-columns` puts beside each result. Paths are written as seen from `folder`."""

    def __init__(self, columns: Iterable[str], id_columns: Sequence[str], folder: Path) -> None:
        self._renamed, self._folder = kept_names(columns), folder.resolve()
        self._is_in_result = "id" if tuple(id_columns) == ("id",) else None

    def __call__(self, row: Row) -> Record:
        kept = {self._renamed.get(name, name): cell for name, cell in row.columns.items() if name != self._is_in_result}
        post = row.post if isinstance(row.post, Post) else Post()
        images = [
            os.path.relpath(os.path.realpath(image), self._folder) if isinstance(image, Path) else image
            for image in post.images
            if isinstance(image, str | Path) and not is_data_uri(image) and "\0" not in str(image)
        ]
        return kept | {POST_TEXT: post.text, POST_IMAGES: images[0] if len(images) == 1 else images or None}


def as_json(value: Any) -> str:
    return json.dumps(_jsonable(value), ensure_ascii=False)


def as_text(value: Any) -> str:
    plain = _jsonable(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _jsonable(value: Any) -> Any:
    """JSON has no NaN, times or bytes. An image's bytes become a data URI, which postmood reads again."""
    if is_missing(value):
        return None
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, bytes):
        return f"data:application/octet-stream;base64,{b64encode(value).decode()}"
    if isinstance(value, date | time):
        return value.isoformat()
    return value if isinstance(value, str | int | float) and value not in (float("inf"), -float("inf")) else str(value)
