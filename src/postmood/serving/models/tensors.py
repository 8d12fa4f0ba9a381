"""The tensors between the ensemble's three steps, and prepared posts in that form."""

import io
from collections.abc import Sequence

import numpy as np

from postmood.core.protocol import OCR_TEXT, bytes_column, text_column
from postmood.core.stages import Array, Arrays, Tensor
from postmood.preprocess.prepare import PreparedPost

# Each image is one BYTES element in NumPy's format, so that images of any sizes share a batch.
PIXELS = Tensor("PIXELS", "object", (1,))
POST_TEXT = Tensor("POST_TEXT", "object", (1,))
GIVEN_OCR_TEXT = Tensor("GIVEN_OCR_TEXT", "object", (1,))
NEEDS_OCR = Tensor("NEEDS_OCR", "bool", (1,))

PREPARED = (PIXELS, POST_TEXT, GIVEN_OCR_TEXT, NEEDS_OCR)
READ = (PIXELS, POST_TEXT, OCR_TEXT)


def posts_to_tensors(posts: Sequence[PreparedPost]) -> Arrays:
    return {
        PIXELS.name: bytes_column([_pack(post.pixels) for post in posts]),
        POST_TEXT.name: text_column([post.text for post in posts]),
        GIVEN_OCR_TEXT.name: text_column([post.ocr_text or "" for post in posts]),
        NEEDS_OCR.name: np.array([[post.ocr_text is None] for post in posts]),
    }


def posts_from_tensors(tensors: Arrays) -> list[PreparedPost]:
    """From either `PREPARED` or `READ`."""
    if OCR_TEXT.name in tensors:
        ocr_texts = [text.decode() for text in tensors[OCR_TEXT.name].flat]
    else:
        given = zip(tensors[GIVEN_OCR_TEXT.name].flat, tensors[NEEDS_OCR.name].flat, strict=True)
        ocr_texts = [None if needs_ocr else text.decode() for text, needs_ocr in given]
    rows = zip(tensors[PIXELS.name].flat, tensors[POST_TEXT.name].flat, ocr_texts, strict=True)
    return [PreparedPost(_unpack(pixels), text.decode(), ocr_text) for pixels, text, ocr_text in rows]


def _pack(pixels: Array | None) -> bytes:
    if pixels is None:
        return b""
    buffer = io.BytesIO()
    np.save(buffer, pixels)
    return buffer.getvalue()


def _unpack(packed: bytes) -> Array | None:
    return np.load(io.BytesIO(packed), allow_pickle=False) if packed else None
