"""What goes in and what comes out, the same for every interface."""

from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from postmood.core.errors import PostError

PostId = str | int | None
ImageSource = str | PathLike[str] | bytes | None
ByLabel = dict[str, float]

MAX_IMAGE_BYTES = 32 * 2**20


def check_image_size(size: int) -> None:
    if size > MAX_IMAGE_BYTES:
        raise PostError(f"the image file has {size:,} bytes; the limit is {MAX_IMAGE_BYTES:,}")


@dataclass(frozen=True, kw_only=True)
class Post:
    """`image` is a path or a file's bytes. `ocr_text` stands in for OCR unless it is None."""

    id: PostId = None
    image: ImageSource = None
    text: str | None = None
    ocr_text: str | None = None

    def encoded(self) -> tuple[bytes, bytes, bytes | None]:
        """The image, text and OCR override as the server's three inputs."""
        override = None if self.ocr_text is None else _encode(self.ocr_text, "ocr_text")
        return self.image_bytes(), _encode("" if self.text is None else self.text, "text"), override

    def image_bytes(self) -> bytes:
        if self.image is None or self.image == "":
            return b""
        if isinstance(self.image, bytes):
            check_image_size(len(self.image))
            return self.image
        if not isinstance(self.image, str | PathLike):
            raise PostError(f"image must be a path or bytes, not {type(self.image).__name__}")
        path = Path(self.image)
        try:
            check_image_size(path.stat().st_size)
            content = path.read_bytes()
        except (OSError, ValueError) as error:
            raise PostError(f"cannot read the image {path}: {getattr(error, 'strerror', error)}") from error
        if not content:
            raise PostError(f"the image file {path} is empty")
        return content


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
