"""Around the DB detector: an image to tiles, and their text maps to the boxes of lines."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from postmood.core.ocr_settings import OcrSetting
from postmood.core.stages import Array, bucket, padded
from postmood.preprocess.images import scaled

_MAX_SCALE = 2.0
_TILE_OVERLAP = 64
# The makers' settings for this detector; maps hold probabilities times 255.
_PIXEL_THRESHOLD = 0.2 * 255
_BOX_THRESHOLD = 0.45 * 255
_UNCLIP_RATIO = 1.4
_MAX_BOXES = 3000


@dataclass(frozen=True)
class Box:
    """A line's rectangle. `angle` is its reading direction, in radians clockwise from rightwards."""

    x: float
    y: float
    length: float
    height: float
    angle: float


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

    def __init__(self, pixels: Array, sides: tuple[int, ...], setting: OcrSetting) -> None:
        self._scale = min(max(setting.long_side / max(pixels.shape[:2]), setting.least_scale), _MAX_SCALE)
        small = scaled(pixels, self._scale)
        self._size = small.shape[:2]
        (height, rows), (width, columns) = (_split(size, sides) for size in self._size)
        self._spans = [(row, column) for row in rows for column in columns]
        self.tiles = [padded(small[row.start :, column.start :], (height, width)) for row, column in self._spans]

    def boxes(self, tile_maps: list[Array]) -> list[Box]:
        """Boxes in the original image's pixels. Maps are joined first, so a line may cross tiles."""
        text_map = np.empty(self._size, np.uint8)
        for (row, column), tile_map in zip(self._spans, tile_maps, strict=True):
            text_map[row.used, column.used] = tile_map[row.within_tile, column.within_tile]
        return find_boxes(text_map, self._scale)


def _split(size: int, sides: tuple[int, ...]) -> tuple[int, list[_Span]]:
    if size <= sides[-1]:
        return bucket(size, sides), [_Span(0, slice(0, size))]
    count = math.ceil((size - _TILE_OVERLAP) / (sides[-1] - _TILE_OVERLAP))
    side = bucket(math.ceil((size - _TILE_OVERLAP) / count) + _TILE_OVERLAP, sides)
    starts = [index * (size - side) // (count - 1) for index in range(count)]
    seams = [0, *((starts[index] + side + starts[index + 1]) // 2 for index in range(count - 1)), size]
    return side, [_Span(start, slice(seams[index], seams[index + 1])) for index, start in enumerate(starts)]


def find_boxes(text_map: Array, scale: float) -> list[Box]:
    _, is_text = cv2.threshold(text_map, _PIXEL_THRESHOLD, 1, cv2.THRESH_BINARY)
    contours, _ = cv2.findContours(is_text, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = []
    for contour in contours[-_MAX_BOXES:]:  # OpenCV lists them from the bottom up
        (x, y), (length, height), degrees = cv2.minAreaRect(contour)
        if min(length, height) < 1 or max(length, height) < 4:
            continue
        left, top, columns, rows = cv2.boundingRect(contour)
        window = slice(top, top + rows), slice(left, left + columns)
        if cv2.mean(text_map[window], is_text[window])[0] < _BOX_THRESHOLD:
            continue
        # A contour runs through pixel centres, so the region is one pixel larger.
        length, height = length + 1, height + 1
        # DB predicts each line's shrunken core; this offset restores the whole line.
        growth = _UNCLIP_RATIO * length * height / (length + height)
        quarter_turns = round(degrees / 90)
        degrees -= 90 * quarter_turns
        if quarter_turns % 2:
            length, height = height, length
        if height + growth > 1.5 * (length + growth):  # steep or vertical: read along the long side
            length, height, degrees = height, length, degrees + (-90 if degrees > 10 else 90)
        centre = (x + 0.5) / scale - 0.5, (y + 0.5) / scale - 0.5
        boxes.append(Box(*centre, (length + growth) / scale, (height + growth) / scale, math.radians(degrees)))
    return boxes
