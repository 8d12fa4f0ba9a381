"""Decoding and checking a post, and choosing the parts of it that a model reads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

from postmood.core.checkpoint import FORMAT_VERSION, Manifest
from postmood.core.errors import PostError
from postmood.core.image_sources import unpack_images
from postmood.core.stages import Array
from postmood.preprocess.collage import collage
from postmood.preprocess.images import decode_image
from postmood.preprocess.scripts import main_script
from postmood.preprocess.text import clean_text

MAX_CHARACTERS = 100_000
MAX_DECODED_PIXELS = 64_000_000
"""For all of a post's images together, after decoding has shrunk the large ones."""
_SIGN_LETTERS = 12


class View(Enum):
    POST = "post"
    TEXT = "text_alone"
    IMAGE = "image_alone"


@dataclass(frozen=True)
class PreparedPost:
    pixels: Array | None
    """The one picture that a model looks at: the post's image, or a collage of its images."""
    text: str
    """As given; empty if cleaning would leave nothing."""
    ocr_text: str | None
    """As given or read. None while the image is still to be read."""
    warnings: tuple[str, ...] = ()
    """From the steps so far. They end up in the result."""
    panels: tuple[Array, ...] = ()
    """If `pixels` is a collage, the images in it, each at its own size."""

    @property
    def images(self) -> tuple[Array, ...]:
        """What OCR reads: each of the post's images at its own size."""
        return () if self.pixels is None else self.panels or (self.pixels,)

    @property
    def views(self) -> list[View]:
        return list(View) if self.text and self.pixels is not None else [View.POST]

    def shown(self, view: View) -> "PreparedPost":
        if view is View.TEXT:  # OCR text comes from the image, so it is dropped with it.
            return replace(self, pixels=None, ocr_text="")
        return replace(self, text="") if view is View.IMAGE else self

    @cached_property
    def script(self) -> str | None:
        """The text's; failing that, the OCR text's, unless that may be only a sign in a photograph."""
        return main_script(self.text) or main_script(self.ocr_text or "", 2 if self.pixels is None else _SIGN_LETTERS)

    def seen_by(self, model: Manifest) -> "PreparedPost":
        """What goes in the network's image, text and OCR slots, cleaned; `PostError` if that is nothing."""
        text, ocr_text = (clean_text(one, model.format_version) for one in (self.text, self.ocr_text or ""))
        # Training never shows OCR text with no image and no text; alone, it is the post's text.
        if self.pixels is None and not text and model.reads_text:
            text, ocr_text = ocr_text, ""
        pixels = self.pixels if model.image_encoder else None
        seen = PreparedPost(pixels, text if model.reads_text else "", ocr_text if model.reads_ocr else "")
        if seen.pixels is None and not seen.text and not seen.ocr_text:
            needed = "an image" if model.image_encoder else "text"
            raise PostError(f"the model {model.name} needs {needed}, and this post has none")
        return seen


def prepare(
    image: bytes, text: bytes, ocr_override: bytes | None, decode: Callable[[bytes], Array] = decode_image
) -> PreparedPost:
    given = _decode_text(text, "text")
    words = given if clean_text(given, FORMAT_VERSION) else ""
    ocr_text = None if ocr_override is None else _decode_text(ocr_override, "OCR text")
    if image:
        if len(files := unpack_images(image)) == 1:
            return PreparedPost(decode(files[0]), words, ocr_text)
        panels = _decode_each(files, decode)
        return PreparedPost(collage(panels), words, ocr_text, panels=panels)
    if not words and not clean_text(ocr_text or ""):
        reason = " (links and invisible characters do not count)" if text.strip() else ""
        raise PostError(f"a post needs an image or some text{reason}")
    return PreparedPost(None, words, ocr_text or "")


def joined_ocr_text(texts: Iterable[str]) -> str:
    """A post's OCR text, from that of each of its images."""
    return "\n".join(filter(None, texts))


def _decode_each(files: list[bytes], decode: Callable[[bytes], Array]) -> tuple[Array, ...]:
    images = []
    for number, file in enumerate(files, 1):
        try:
            images.append(decode(file))
        except PostError as error:
            raise PostError(f"image {number} of {len(files)}: {error}") from error
        if sum(image.shape[0] * image.shape[1] for image in images) > MAX_DECODED_PIXELS:
            raise PostError(f"the post's images have more than the limit of {MAX_DECODED_PIXELS:,} pixels together")
    return tuple(images)


def _decode_text(content: bytes, field: str) -> str:
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        raise PostError(f"the {field} is not valid UTF-8 (at byte {error.start})") from error
    if len(text) > MAX_CHARACTERS:
        raise PostError(f"the {field} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    return text
