"""The one step that can refuse a post; later steps take whatever it lets through."""

from dataclasses import dataclass

from postmood.errors import PostError
from postmood.preprocess.images import decode_image
from postmood.preprocess.text import clean_text
from postmood.stages import Array

MAX_CHARACTERS = 100_000


@dataclass(frozen=True)
class PreparedPost:
    pixels: Array | None
    text: str
    """Cleaned."""
    ocr_text: str | None
    """As given or read, not cleaned. None while the image is still to be read."""

    def model_texts(self) -> tuple[str, str]:
        """What goes in the network's text and OCR slots."""
        ocr_text = clean_text(self.ocr_text or "")
        # Training never shows OCR text with no image and no text; alone, it is the post's text.
        return (ocr_text, "") if self.pixels is None and not self.text else (self.text, ocr_text)


def prepare(image: bytes, text: bytes, ocr_override: bytes | None) -> PreparedPost:
    cleaned = clean_text(_decode_text(text, "text"))
    ocr_text = None if ocr_override is None else _decode_text(ocr_override, "OCR text")
    if image:
        return PreparedPost(decode_image(image), cleaned, ocr_text)
    if not cleaned and not clean_text(ocr_text or ""):
        reason = " (links and invisible characters do not count)" if text.strip() else ""
        raise PostError(f"a post needs an image or some text{reason}")
    return PreparedPost(None, cleaned, ocr_text or "")


def _decode_text(content: bytes, field: str) -> str:
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        raise PostError(f"the {field} is not valid UTF-8 (at byte {error.start})") from error
    if len(text) > MAX_CHARACTERS:
        raise PostError(f"the {field} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    return text
