"""Reading a request's tensors and parameters."""

import base64
import binascii
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import Post
from postmood.core.protocol import IMAGE, INPUTS, MAX_POSTS_PER_REQUEST, OCR_OVERRIDE, PROBE, TEXT
from postmood.core.stages import Arrays

_DATA_URI = re.compile(rb"data:[^,]{0,200};base64,", re.IGNORECASE)
# No image file matches this, since each format's header has other bytes.
_BASE64 = re.compile(rb"[\w+/=\s-]+")
_INPUT_NAMES = f"the inputs are {IMAGE.name}, {TEXT.name} and {OCR_OVERRIDE.name}"


class Row(NamedTuple):
    """One post of a request, as it was sent."""

    image: bytes
    text: bytes
    ocr_override: bytes | None

    @property
    def size(self) -> int:
        return sum(len(field or b"") for field in self)

    def post(self) -> Post:
        # Bytes that are not UTF-8 pass here, so that the engine's own check reports them.
        text, ocr_text = (None if one is None else one.decode(errors="surrogateescape") for one in self[1:])
        return Post(image=_image_file(self.image), text=text, ocr_text=ocr_text)


def rows_of(inputs: Arrays, parameters: Mapping[str, Any]) -> list[Row]:
    # Triton's `generate` endpoint turns a key that is no input into a parameter, where its text would go unread.
    for name, value in parameters.items():
        if isinstance(value, str) and name != PROBE:
            raise PostmoodError(f"there is no input '{name}'; {_INPUT_NAMES}")
    if not inputs:
        raise PostmoodError(f"the request has no input; {_INPUT_NAMES}")
    count, *others = {len(column) for column in inputs.values()}
    if others or not 1 <= count <= MAX_POSTS_PER_REQUEST:
        raise PostmoodError(f"the inputs must have equally many rows, from 1 to {MAX_POSTS_PER_REQUEST}")
    columns = (
        inputs[tensor.name][:, 0] if tensor.name in inputs else [absent] * count
        for tensor, absent in zip(INPUTS, (b"", b"", None), strict=True)
    )
    return [Row(*fields) for fields in zip(*columns, strict=True)]


def _image_file(sent: bytes) -> bytes:
    """The file's own bytes, whether they were sent as they are, in base64 or as a data URI."""
    if sent.startswith((b"http://", b"https://")):
        raise PostError("the image is a URL, and the server opens none; send the file's bytes, or their base64")
    prefix = _DATA_URI.match(sent)
    if not prefix and not _BASE64.fullmatch(sent):
        return sent
    digits = b"".join(sent[prefix.end() if prefix else 0 :].split()).rstrip(b"=")
    try:
        file = base64.b64decode(digits + b"=" * (-len(digits) % 4), altchars=b"-_", validate=True)
    except binascii.Error:
        file = b""
    return file or sent  # What is not base64 after all is then rejected as no image.
