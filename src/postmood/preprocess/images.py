"""An image file's bytes to upright RGB pixels, and resizing."""

import io
import math

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from postmood.core.errors import PostError
from postmood.core.image_sources import check_image_size
from postmood.core.stages import Array

# Named, because Pillow would hand some other formats (EPS) to an outside program.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
MAX_PIXELS = 100_000_000
# Larger images are shrunk: OCR gains nothing from more than this.
_KEPT_SHORT_SIDE = 1440
_KEPT_PIXELS = 16_000_000
_RIM = np.ones((5, 5), np.uint8)
_LEAST_RIM_STEP = 48
_SOME_OF_THE_RIM = 0.02

# Posts run in parallel already; OpenCV's own threads would only compete with them.
cv2.setNumThreads(0)
register_heif_opener()


def decode_image(content: bytes) -> Array:
    check_image_size(len(content))
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            scale = _kept_scale(image.width, image.height)
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
            ImageOps.exif_transpose(image, in_place=True)
            pixels = _rgb_pixels(image)
    except Image.DecompressionBombError as error:
        raise PostError(f"the image has more than the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise PostError(f"the image is not a readable {', '.join(FORMATS[:-1])} or {FORMATS[-1]} file") from error
    except Exception as error:  # Pillow's decoders raise many types on damaged files
        raise PostError(f"the image is damaged: {error}") from error
    return scaled(pixels, _kept_scale(pixels.shape[1], pixels.shape[0]))


def _kept_scale(width: int, height: int) -> float:
    return min(1, _KEPT_SHORT_SIDE / min(width, height), math.sqrt(_KEPT_PIXELS / (width * height)))


def _rgb_pixels(image: Image.Image) -> Array:
    if image.mode.startswith("I;16"):  # Pillow's conversion would clip instead of scaling
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = _on_contrasting_background(image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _on_contrasting_background(image: Image.Image) -> Image.Image:
    """White, unless that would hide something: then black, or grey if both would.

    Only what borders on transparency can be hidden, so a photograph's inside has no say.
    """
    alpha = image.getchannel("A")
    opacity = np.asarray(alpha)
    is_rim = cv2.subtract(opacity, cv2.erode(opacity, _RIM)) > _LEAST_RIM_STEP
    rim = np.asarray(image.convert("L"))[is_rim]
    has_light, has_dark = (np.count_nonzero(part) > _SOME_OF_THE_RIM * rim.size for part in (rim > 200, rim < 80))
    background = Image.new("RGB", image.size, "white" if not has_light else "grey" if has_dark else "black")
    background.paste(image, mask=alpha)
    return background


def scaled(pixels: Array, scale: float) -> Array:
    height, width = pixels.shape[:2]
    return resized(pixels, max(1, round(width * scale)), max(1, round(height * scale)))


def resized(pixels: Array, width: int, height: int) -> Array:
    # Halving is OpenCV's fast case of area averaging, and leaves bilinear too little to alias.
    while pixels.shape[0] >= 2 * height and pixels.shape[1] >= 2 * width:
        even = pixels[: pixels.shape[0] & ~1, : pixels.shape[1] & ~1]
        pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if pixels.shape[:2] == (height, width):
        return pixels
    lopsided = pixels.shape[0] >= 3 * height or pixels.shape[1] >= 3 * width
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if lopsided else cv2.INTER_LINEAR)
