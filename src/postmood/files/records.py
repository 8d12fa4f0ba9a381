"""A post's columns by name, from JSON Lines or a folder of images."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from postmood.core.errors import PostError, PostmoodError
from postmood.files.text import open_text

Record = dict[str, Any]
CONTENT_COLUMNS = {"image", "text", "ocr_text"}
# A download often has no extension at all. The content decides the format either way.
_IMAGE_SUFFIXES = {"", ".jpg", ".jpeg", ".jpe", ".jfif", ".jpg_large", ".png", ".apng", ".webp", ".gif", ".bmp"}
_IMAGE_SUFFIXES |= {".tif", ".tiff", ".heic", ".heif", ".avif"}


def none_of(columns: set[str]) -> str:
    return f"none of the columns {', '.join(sorted(columns))}"


def column_name(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").replace("\ufeff", "").split())


def json_records(path: Path, encoding: str | None) -> Iterator[Record | PostError]:
    with open_text(path, encoding) as file:
        for line_number, line in enumerate(file, 1):
            if line.strip():
                yield _json_record(line.removeprefix("\ufeff"), line_number)


def _json_record(line: str, line_number: int) -> Record | PostError:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        return PostError(f"line {line_number} is not valid JSON: {getattr(error, 'msg', error)}")
    if not isinstance(value, dict):
        return PostError(f"line {line_number} is not a JSON object")
    record = {column_name(key): item for key, item in value.items()}
    return record if CONTENT_COLUMNS & set(record) else PostError(f"line {line_number} has {none_of(CONTENT_COLUMNS)}")


def folder_records(folder: Path) -> Iterator[Record]:
    """Each image, in subfolders too, in order of name. Hidden files and folders are passed over."""

    def stop(error: OSError) -> None:
        raise error

    found = False
    for parent, folders, names in os.walk(folder, onerror=stop):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and Path(name).suffix.lower() in _IMAGE_SUFFIXES:
                found, relative = True, Path(parent, name).relative_to(folder).as_posix()
                yield {"id": relative, "image": f"./{relative}"}
    if not found:
        raise PostmoodError(f"{folder} has no image files")
