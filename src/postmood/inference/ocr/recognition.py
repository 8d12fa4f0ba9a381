"""Around the CTC recogniser: a box to a level strip, and the strip's symbols to text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np

from postmood.core.stages import LINE_HEIGHT, Array, padded
from postmood.inference.ocr.detection import Box

_PADDING_GREY = 128  # zero once normalised, as in the recogniser's training
_WIDTH_STEP = 16
_MIN_CONFIDENCE = 0.5
_MIN_LONE_CONFIDENCE = 0.9  # a sun, a hill or a window reads as one character
_SURE, _NOISE = 0.9, 0.7
_LONG_ROW = 12
# In line heights. No space within a line is as wide as this.
_LEAST_UNREAD = 2
_CUT_SEARCH = 12
_LETTER_ROWS = slice(LINE_HEIGHT // 6, -LINE_HEIGHT // 6)


@dataclass(frozen=True)
class Line:
    """A box as the recogniser read it. Positions and lengths are in line heights, from the line's start."""

    box: Box
    text: str
    characters: int
    """How many it saw, sure or not, apart from spaces."""
    confidence: float
    """The mean over those characters."""
    sure_at: tuple[float, ...]
    """Where the characters that it is sure of are."""

    @classmethod
    def decoded(cls, box: Box, symbols: Array, confidences: Array, alphabet: Sequence[str], step: float) -> "Line":
        """`step` is the distance from one symbol to the next."""
        # The blank is symbol 0, and the space is the last symbol, which the graph may also give as -1.
        starts = np.flatnonzero((np.diff(symbols, prepend=0) != 0) & (symbols > 0) & (symbols < len(alphabet) - 1))
        # A character that lasts two steps may be surer in the second.
        best = np.maximum(confidences, np.where(np.diff(symbols, append=0) == 0, np.roll(confidences, -1), 0))
        sure_at = (starts[best[starts] > _SURE] + 0.5) * step
        text, confidence = decode_line(symbols, confidences, alphabet), best[starts].sum() / max(len(starts), 1)
        return cls(box, text, len(starts), float(confidence), tuple(sure_at.tolist()))

    @property
    def length(self) -> float:
        return self.box.length / self.box.height

    @cached_property
    def unread(self) -> list[tuple[float, float]]:
        """The long stretches with no sure character. The recogniser skips the words of scripts that it lacks."""
        if self.characters >= _LONG_ROW and self.confidence < _NOISE and 3 * len(self.sure_at) < self.characters:
            return [(0, self.length)]  # It took another script's letters for its own, and a few by chance surely.
        edges = [0, *(at for at in self.sure_at if at < self.length), self.length]
        return [(start, end) for start, end in pairwise(edges) if end - start >= _LEAST_UNREAD]

    @property
    def longest_unread(self) -> tuple[float, float]:
        return max(self.unread, key=lambda stretch: stretch[1] - stretch[0], default=(0, 0))

    @property
    def unread_length(self) -> float:
        return sum(end - start for start, end in self.unread)

    @property
    def legibility(self) -> float:
        """From 0 to 1: the share of its characters that are sure, or of its length that is read if that is less."""
        return min(len(self.sure_at) / max(self.characters, 1), 1 - self.unread_length / self.length)


def strip_width(box: Box, max_width: int, narrowing: float = 1) -> int:
    return min(max(round(narrowing * LINE_HEIGHT * box.length / box.height), 8), max_width)


def crop_line(pixels: Array, box: Box, max_width: int, narrowing: float = 1) -> Array:
    """A strip for the recogniser."""
    width = strip_width(box, max_width, narrowing)
    size = LINE_HEIGHT, math.ceil(width / _WIDTH_STEP) * _WIDTH_STEP
    return padded(levelled(pixels, box, width, LINE_HEIGHT), size, _PADDING_GREY)


def levelled(pixels: Array, box: Box, width: int, height: int) -> Array:
    """What is in the box, as an upright image of that size."""
    along, across = box.length / width, box.height / height
    cos, sin = math.cos(box.angle), math.sin(box.angle)
    half_length, half_height = along * (width - 1) / 2, across * (height - 1) / 2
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
    return cv2.warpAffine(
        pixels[top : int(box.y + reach), left : int(box.x + reach)],
        strip_to_image,
        (width, height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def split_to_fit(pixels: Array, box: Box, longest: float) -> list[Box]:
    """The box in parts of at most `longest` line heights, each cut at a wide gap, which is most likely a space."""
    length, cuts = box.length / box.height, [0.0]
    while length - cuts[-1] > longest:
        start = cuts[-1] + longest - _CUT_SEARCH
        strip = levelled(pixels, box.part(start, start + _CUT_SEARCH), _CUT_SEARCH * LINE_HEIGHT, LINE_HEIGHT)
        detail = cv2.GaussianBlur(strip[_LETTER_ROWS].std(axis=0).sum(axis=1)[None], (0, 0), LINE_HEIGHT / 10)
        cuts.append(start + int(detail.argmin()) / LINE_HEIGHT)
    # The parts overlap by a hair, so that the cuts in a paragraph are not taken for a gutter between panels.
    return [box] if len(cuts) == 1 else [box.part(start, end + 0.02) for start, end in pairwise([*cuts, length])]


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
