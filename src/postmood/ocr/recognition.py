"""Around the CTC recogniser: a box to a level strip, and the strip's symbols to text."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from postmood.ocr.detection import Box
from postmood.stages import LINE_HEIGHT, Array, bucket

_PADDING_GREY = 128  # zero once normalised, as in the recogniser's training
_MIN_CONFIDENCE = 0.5


def crop_line(pixels: Array, box: Box, widths: tuple[int, ...]) -> Array:
    width = min(max(round(LINE_HEIGHT * box.length / box.height), 8), widths[-1])
    along, across = box.length / width, box.height / LINE_HEIGHT
    cos, sin = math.cos(box.angle), math.sin(box.angle)
    half_length, half_height = along * (width - 1) / 2, across * (LINE_HEIGHT - 1) / 2
    strip_to_image = np.array(
        [
            [along * cos, -across * sin, box.x - half_length * cos + half_height * sin],
            [along * sin, across * cos, box.y - half_length * sin - half_height * cos],
        ]
    )
    # warpAffine takes no source over 32,767 pixels long, so it gets only the box's surroundings.
    reach = math.hypot(box.length, box.height) / 2 + 2
    left, top = max(0, int(box.x - reach)), max(0, int(box.y - reach))
    strip_to_image[:, 2] -= left, top
    strip = np.full((LINE_HEIGHT, bucket(width, widths), 3), _PADDING_GREY, np.uint8)
    strip[:, :width] = cv2.warpAffine(
        pixels[top : int(box.y + reach), left : int(box.x + reach)],
        strip_to_image,
        (width, LINE_HEIGHT),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return strip


def decode_line(symbols: Array, confidences: Array, alphabet: Sequence[str]) -> str:
    """Greedy CTC, where symbol 0 is the blank. An unsure line is texture, not text, and gives ""."""
    characters, total, previous = [], 0.0, 0
    for symbol, confidence in zip(symbols.tolist(), confidences.tolist(), strict=True):
        if symbol and symbol != previous:
            characters.append(alphabet[symbol])
            total += confidence
        previous = symbol
    return "".join(characters).strip() if total >= _MIN_CONFIDENCE * len(characters) else ""
