"""What a post will cost, told from its text's length and its images' headers before anything is decoded."""

import io

from PIL import Image

from postmood.core.image_sources import unpack_images
from postmood.core.posts import Post
from postmood.preprocess.images import FORMATS, MAX_PIXELS
from postmood.preprocess.prepare import MAX_CHARACTERS

# A text is judged in windows, whose features take about as much memory for each byte of it as this many pixels do.
_PIXELS_PER_TEXT_BYTE = 200


def cost_of(post: Post) -> int:
    """The cost in pixels. A part that will be rejected costs nothing, so that the rejection does not wait."""
    texts = [text or "" for text in (post.text, post.ocr_text)]
    if any(len(text) > MAX_CHARACTERS for text in texts):
        return 0
    image, text, ocr_text = post.encoded()
    return sum(map(_pixels, unpack_images(image))) + _PIXELS_PER_TEXT_BYTE * (len(text) + len(ocr_text or b""))


def _pixels(file: bytes) -> int:
    try:
        with Image.open(io.BytesIO(file), formats=FORMATS) as image:
            pixels, is_jpeg = image.width * image.height, image.format in ("JPEG", "MPO")
            # A JPEG that is this large both ways, as a phone's photo is, gets decoded at half its size or less.
            return 0 if pixels > MAX_PIXELS else pixels // 4 if is_jpeg and min(image.size) >= 2880 else pixels
    except Exception:  # Decoding gives the cause.
        return 0
