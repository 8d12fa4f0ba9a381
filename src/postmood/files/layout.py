"""Making a post from a row, once it is known which columns hold what."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from postmood.core.posts import Failure, Post, PostId
from postmood.files.cells import images_in, is_blank, looks_like_image
from postmood.files.names import Record

_JSON_TYPES: tuple[type, ...] = (str, int, float, list, dict)

Versions = tuple[str, ...]
"""Columns that hold versions of one thing. A row gives the first that it has."""


@dataclass(frozen=True)
class Layout:
    """The columns that a post is read from, by the file's own names."""

    id: Versions
    text: tuple[Versions, ...]
    """The parts of the text, such as a title and a body."""
    image: tuple[Versions, ...]
    ocr_text: Versions
    image_is_link: bool = False
    """If so, only the cells that name an image file are images."""

    def roles(self) -> dict[str, list[str]]:
        return {
            "text": [name for part in self.text for name in part],
            "images": [name for part in self.image for name in part],
            "OCR text": list(self.ocr_text),
            "ids": list(self.id),
        }

    def post(self, record: Record, number: PostId, folder: Path) -> Post | Failure:
        """`number` is the id if the row has none, and image paths are taken from `folder`."""
        post_id: Any = first_cell(record, self.id) if self.id else None
        if post_id is None:
            post_id = number
        elif not isinstance(post_id, _JSON_TYPES):  # Parquet also has decimals, UUIDs and times.
            post_id = post_id.item() if hasattr(post_id, "item") else str(post_id)
        try:
            return Post(
                id=post_id,
                image=self._images(record, folder) if self.image else None,
                text=self._text(record),
                ocr_text=_string(record, self.ocr_text) if self.ocr_text else None,
            )
        except _WrongTypeError as error:
            return Failure(post_id, str(error))

    def _text(self, record: Record) -> str | None:
        text = None
        for versions in self.text:
            if (part := _string(record, versions)) is not None:
                # Listening tools fill a post's title with the start of its text.
                is_repeated = text is None or part.startswith(text.removesuffix("...").removesuffix("…"))
                text = part if is_repeated else f"{text}\n{part}"
        if text is None and self.text and isinstance(cell := record.get(self.text[0][0]), str) and not cell.strip():
            return cell
        return text

    def _images(self, record: Record, folder: Path) -> Any:
        images: list[Any] = []
        for versions in self.image:
            cell = first_cell(record, versions)
            if isinstance(cell, int | float):
                raise _WrongTypeError(versions[0], cell)
            if not self.image_is_link or looks_like_image(cell):
                images += images_in(cell, folder)
        return images[0] if len(images) == 1 else images or None


def first_cell(record: Record, versions: Versions) -> Any:
    for name in versions:
        if not is_blank(cell := record.get(name)):
            return cell
    return None


class _WrongTypeError(Exception):
    def __init__(self, column: str, cell: object) -> None:
        super().__init__(f"{column} must be a string, not {json.dumps(cell, default=str)[:40]}")


def _string(record: Record, versions: Versions) -> str | None:
    cell = first_cell(record, versions)
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):  # Some programs write Parquet's strings without marking them as text.
        return cell.decode(errors="surrogateescape")
    raise _WrongTypeError(versions[0], cell)
