"""Around the CTC recogniser: a box to a level strip, and the strip's symbols to text."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from postmood.core.stages import LINE_HEIGHT, Array
from postmood.inference.ocr.detection import Box

_PADDING_GREY = 128  # zero once normalised, as in the recogniser's training
_WIDTH_STEP = 16
_MIN_CONFIDENCE = 0.5
_MIN_LONE_CONFIDENCE = 0.9  # a sun, a hill or a window reads as one character


def crop_line(pixels: Array, box: Box, max_width: int, narrowing: float = 1) -> Array:
    width = min(max(round(narrowing * LINE_HEIGHT * box.length / box.height), 8), max_width)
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
    strip = np.full((LINE_HEIGHT, math.ceil(width / _WIDTH_STEP) * _WIDTH_STEP, 3), _PADDING_GREY, np.uint8)
    strip[:, :width] = cv2.warpAffine(
        pixels[top : int(box.y + reach), left : int(box.x + reach)],
        strip_to_image,
        (width, LINE_HEIGHT),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return strip


def repeated_to(strip: Array, width: int) -> Array:
    """The recogniser pools over its whole input, and much blank padding makes it drop spaces; copies do not."""
    copies, rest = divmod(width, strip.shape[1])
    return np.concatenate([strip] * copies + [strip[:, :rest]], axis=1)


def decode_line(symbols: Array, confidences: Array, alphabet: Sequence[str]) -> str:
    """Greedy CTC, where symbol 0 is the blank. An unsure line is texture, not text, and gives ""."""
    characters, total, previous = [], 0.0, 0
    for symbol, confidence in zip(symbols.tolist(), confidences.tolist(), strict=True):
        if symbol and symbol != previous:
            characters.append(alphabet[symbol])
            total += confidence
        previous = symbol
    text = " ".join("".join(characters).split())
    return text if total >= len(characters) * (_MIN_LONE_CONFIDENCE if len(text) == 1 else _MIN_CONFIDENCE) else ""
