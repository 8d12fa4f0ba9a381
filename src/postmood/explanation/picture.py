"""A post's image, small enough to put in a page."""

import io
import math

from PIL import Image

from postmood.core.stages import Array
from postmood.preprocess.images import scaled

_LONGEST_SIDE = 4096


def small_jpeg(pixels: Array, side: int = 640) -> bytes:
    """The image with at most the area of a square of this side. It is drawn anew, so it has no metadata."""
    buffer, (height, width, _) = io.BytesIO(), pixels.shape
    scale = min(1, side / math.sqrt(height * width), _LONGEST_SIDE / max(height, width))
    Image.fromarray(scaled(pixels, scale)).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
