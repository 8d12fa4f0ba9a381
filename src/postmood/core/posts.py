"""What goes in and what comes out, the same for every interface."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from postmood.core.errors import PostError
from postmood.core.image_sources import pack_images

PostId = str | int | None
ImageSource = Any
"""A path, a file's bytes, an open file, a PIL image or an RGB array; a list of those; or None."""
ByLabel = dict[str, float]


def is_missing(value: object) -> bool:
    """None, or what NumPy and pandas put in its place."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


@dataclass(frozen=True, kw_only=True)
class Post:
    """`image` is one image or a list of them. `ocr_text` stands in for OCR unless it is None. NaN means None."""

    id: PostId = None
    image: ImageSource = None
    text: str | None = None
    ocr_text: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            # An id may be any JSON value, and comes back as it was given.
            if not (value is None or type(value) is str or (name == "id" and isinstance(value, list | dict))):
                object.__setattr__(self, name, _plain(value))

    @property
    def images(self) -> list[Any]:
        given = self.image if isinstance(self.image, tuple) else [self.image]
        return [one for one in given if one is not None and not (isinstance(one, str | bytes) and not one)]

    def encoded(self) -> tuple[bytes, bytes, bytes | None]:
        """The image, text and OCR override as the server's three inputs."""
        override = None if self.ocr_text is None else _encode(self.ocr_text, "ocr_text")
        return self.image_bytes(), _encode("" if self.text is None else self.text, "text"), override

    def image_bytes(self) -> bytes:
        """The image's file, or a ZIP of the files if there are several. It is empty if there is none."""
        return pack_images(self.images)


def _plain(value: Any) -> Any:
    """A value from NumPy, pandas or Hugging Face, as plain Python."""
    if is_missing(value):
        return None
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping) and value.keys() == {"bytes", "path"}:  # Hugging Face stores an image like this.
        return value["bytes"] or value["path"]
    is_column = isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "OU"
    return tuple(map(_plain, value)) if is_column or isinstance(value, list | tuple) else value


def _encode(text: str, field: str) -> bytes:
    if not isinstance(text, str):
        raise PostError(f"{field} must be a string, not {type(text).__name__}")
    # A lone surrogate passes here so that the one UTF-8 check, in `prepare`, reports it.
    return text.encode(errors="surrogatepass")


@dataclass(frozen=True)
class Result:
    id: PostId
    label: str
    probabilities: ByLabel
    ocr_text: str
    model: str
    warnings: list[str]
    image_alone: ByLabel | None = None
    text_alone: ByLabel | None = None
    """Each modality's own probabilities, for a post that has both."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Failure:
    id: PostId
    error: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


Outcome = Result | Failure
