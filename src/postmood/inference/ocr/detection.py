"""Around the DB detector: an image to tiles, and their text maps to the boxes of lines."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from postmood.core.stages import Array, bucket, padded
from postmood.preprocess.images import resized

_SIDE_STEP = 32
_MOST_STRETCH = 0.08
_TILE_OVERLAP = 64
# The makers' settings for this detector; maps hold probabilities times 255.
_PIXEL_THRESHOLD = 0.2 * 255
_UNCLIP_RATIO = 1.4
# The makers use 0.45, but what scores under this reads as noise three times in four.
_BOX_THRESHOLD = 0.6 * 255


@dataclass(frozen=True)
class Box:
    """A line's rectangle. `angle` is its reading direction, in radians clockwise from rightwards."""

    x: float
    y: float
    length: float
    height: float
    angle: float
    score: float = 1
    """How sure the detector is that this is text, from 0 to 1."""

    @property
    def is_steep(self) -> bool:
        return abs(math.sin(self.angle)) > abs(math.cos(self.angle))

    def part(self, start: float, end: float) -> "Box":
        """The stretch between two distances from the line's start, which are in line heights."""
        shift = (start + end) / 2 * self.height - self.length / 2
        x, y = self.x + shift * math.cos(self.angle), self.y + shift * math.sin(self.angle)
        return replace(self, x=x, y=y, length=(end - start) * self.height)

    def flipped(self) -> "Box":
        """The same rectangle, read from its other end."""
        return replace(self, angle=math.remainder(self.angle + math.pi, math.tau))


@dataclass(frozen=True)
class _Span:
    """Along one axis: where a tile starts, and the part of it whose map is used."""

    start: int
    used: slice

    @property
    def within_tile(self) -> slice:
        return slice(self.used.start - self.start, self.used.stop - self.start)


class TiledImage:
    """An image at the detector's scale, cut into overlapping tiles of the allowed sides."""

    def __init__(self, pixels: Array, sides: tuple[int, ...], scale: float) -> None:
        self._map_size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
        small = resized(pixels, *map(_stretched, self._map_size))
        self._size = small.shape[:2]
        (height, rows), (width, columns) = (_split(size, sides) for size in self._size)
        self._spans = [(row, column) for row in rows for column in columns]
        self.tiles = [padded(small[row.start :, column.start :], (height, width)) for row, column in self._spans]

    def joined(self, tile_maps: list[Array]) -> Array:
        """The whole image's text map, in which a line may cross tiles."""
        text_map = np.empty(self._size, np.uint8)
        for (row, column), tile_map in zip(self._spans, tile_maps, strict=True):
            text_map[row.used, column.used] = tile_map[row.within_tile, column.within_tile]
        return cv2.resize(text_map, self._map_size)


def _stretched(size: int) -> int:
    """The detector finds less beside a band of padding, so a side is stretched to fit where that distorts little."""
    fitting = round(size / _SIDE_STEP) * _SIDE_STEP
    return fitting if abs(fitting - size) <= _MOST_STRETCH * size else size


def _split(size: int, sides: tuple[int, ...]) -> tuple[int, list[_Span]]:
    if size <= sides[-1]:
        return bucket(size, sides), [_Span(0, slice(0, size))]
    count = math.ceil((size - _TILE_OVERLAP) / (sides[-1] - _TILE_OVERLAP))
    side = bucket(math.ceil((size - _TILE_OVERLAP) / count) + _TILE_OVERLAP, sides)
    starts = [index * (size - side) // (count - 1) for index in range(count)]
    seams = [0, *((starts[index] + side + starts[index + 1]) // 2 for index in range(count - 1)), size]
    return side, [_Span(start, slice(seams[index], seams[index + 1])) for index, start in enumerate(starts)]


def find_boxes(text_map: Array, scale: float) -> list[Box]:
    """The lines in a text map, in the pixels of the image that was scaled by `scale` to make it."""
    _, is_text = cv2.threshold(text_map, _PIXEL_THRESHOLD, 1, cv2.THRESH_BINARY)
    contours, _ = cv2.findContours(is_text, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = []
    for contour in contours:
        (x, y), (length, height), degrees = cv2.minAreaRect(contour)
        if min(length, height) < 1 or max(length, height) < 4:
            continue
        left, top, columns, rows = cv2.boundingRect(contour)
        window = slice(top, top + rows), slice(left, left + columns)
        if cv2.mean(text_map[window], is_text[window])[0] < _BOX_THRESHOLD:
            continue
        # The mean would mostly measure how much of a thin line is edge.
        score = float(np.median(text_map[window][is_text[window] > 0])) / 255
        # A contour runs through pixel centres. In a shrunken view, that leaves out some of the image's own pixels.
        length, height = (side + max(0, 1 - scale) for side in (length, height))
        # DB predicts each line's shrunken core; this offset restores the whole line.
        growth = _UNCLIP_RATIO * length * height / (length + height)
        quarter_turns = round(degrees / 90)
        degrees -= 90 * quarter_turns
        if quarter_turns % 2:
            length, height = height, length
        if height + growth > 1.5 * (length + growth):  # steep or vertical: read along the long side
            length, height, degrees = height, length, degrees + (-90 if degrees > 10 else 90)
        centre = (x + 0.5) / scale - 0.5, (y + 0.5) / scale - 0.5
        sides = (length + growth) / scale, (height + growth) / scale
        boxes.append(Box(*centre, *sides, math.radians(degrees), score))
    return boxes
