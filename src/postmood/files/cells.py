"""What one cell holds: nothing, prose, or images."""

import ast
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from postmood.core.image_sources import is_data_uri, is_url
from postmood.core.posts import is_missing
from postmood.files.names import DOCUMENTED, Record, key_of_name

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".jpg_large", ".png", ".apng", ".webp", ".gif", ".bmp"}
IMAGE_SUFFIXES |= {".tif", ".tiff", ".heic", ".heif", ".avif"}

_MARKERS = {"", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "\\N", "[]", "[deleted]", "[removed]"}
# Someone may post one of these, but no image is called so.
_NO_IMAGE = {"none", "na", "nan", "n/a", "null", "-", "{}"}
_IMAGE_KEYS = ("bytes", "media_url_https", "media_url", "url", "uri", "src", "path")
_DEEPEST = 4

_SUFFIX = "|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))
_IMAGE_NAME = re.compile(rf"(?:{_SUFFIX})(?:$|[?;,|'\"\]])|[?&]format=(?:jpe?g|png|webp)|^data:image/", re.IGNORECASE)
# URLs and file names may hold commas and spaces, so those part two images only where one clearly ends or starts.
_CLEAR_BREAK = re.compile(rf"({_SUFFIX})[\s,;|]+|(?<![\s,;|])[\s,;|]+(?=https?://|data:image/)", re.IGNORECASE)
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_WORD = re.compile(r"[^\s\d@#/_]{2,}")
_UNSPACED_LETTER = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")


def is_blank(value: object) -> bool:
    """Whether the cell is empty, or holds one of the marks that programs write for a missing value."""
    if isinstance(value, str):
        return value.strip() in _MARKERS
    return not value if isinstance(value, list | tuple | dict | bytes) else is_missing(value)


def flattened(record: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> Record:
    """A nested object's fields become columns, named like `user.name`."""
    flat = {}
    for key, value in record.items():
        name = f"{prefix}{key}"
        is_nested = isinstance(value, dict) and depth < _DEEPEST and value.keys() != {"bytes", "path"}
        if is_nested and key_of_name(name) not in DOCUMENTED:
            flat.update(flattened(value, f"{name}.", depth + 1))
        else:
            flat[name] = value
    return flat


def word_count(text: str) -> int:
    """Of the text's start. In a script without spaces, three letters count as a word."""
    start = text[:300]
    return sum(bool(_WORD.fullmatch(word)) for word in start.split()) + len(_UNSPACED_LETTER.findall(start)) // 3


def looks_like_image(value: object) -> bool:
    if isinstance(value, str):
        return bool(_IMAGE_NAME.search(value[:2000].strip()))
    if isinstance(value, list | tuple | dict) or (isinstance(value, np.ndarray) and value.ndim == 1):
        return any(map(looks_like_image, _listed(value)))
    return isinstance(value, bytes | os.PathLike | np.ndarray) or hasattr(value, "getbands")


def images_in(value: Any, folder: Path) -> list[Any]:
    """The images that a cell lists or joins. A path is taken from `folder`, and a URL stays a string."""
    found = []
    for item in _listed(value):
        parts = _parts(item := item.strip()) if isinstance(item, str) else None
        # The file itself may have a separator or brackets in its name.
        if parts is None or (parts != [item] and os.path.isfile(folder / item)):  # noqa: PTH113 (it never raises)
            parts = [item]
        found += [_located(part, folder) for part in parts]
    return found


def _located(image: Any, folder: Path) -> Any:
    return folder / image if isinstance(image, str) and not is_url(image) and not is_data_uri(image) else image


def _listed(value: Any) -> Iterator[Any]:
    """The items of a list, without the missing ones. Of an object that describes an image, its bytes or address."""
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    for item in value if is_list else [value]:
        if isinstance(item, dict) and (keys := [key for key in _IMAGE_KEYS if key in item]):
            item = next((item[key] for key in keys if item[key]), None)
        if not is_blank(item) and not (isinstance(item, str) and item.strip().lower() in _NO_IMAGE):
            yield item


def _parts(cell: str) -> list[Any]:
    if cell[0] + cell[-1] in ("[]", "{}"):
        with suppress(ValueError, RecursionError):
            return list(_listed(json.loads(cell)))
        if "{" in cell:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return list(_listed(ast.literal_eval(cell)))
        if quoted := _QUOTED.findall(cell):  # Python and NumPy print a list like this.
            return list(_listed([single or double for single, double in quoted]))
        cell = cell[1:-1]
    parts: list[str] = []
    for piece in _CLEAR_BREAK.sub(lambda found: f"{found[1] or ''}\0", cell).split("\0"):
        parts += [piece] if is_url(piece) or is_data_uri(piece) else map(str.strip, re.split(r"[;|\n]", piece))
    return list(_listed(parts))
