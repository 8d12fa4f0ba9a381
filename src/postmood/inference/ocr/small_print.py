"""Where the detector should look again, closer. In a shrunken view, small print leaves thin or broken streaks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from postmood.core.stages import Array
from postmood.inference.ocr.detection import Box

# A look that is less than this much closer finds little that the first one missed.
_LEAST_ZOOM = 1.3
_FAINT = 25  # The map's levels run to 255.
# These five are in the first view's pixels. Large text leaves a streak that this square fits into.
_THICK = np.ones((5, 5), np.uint8)
_RAGGED_EDGE = np.ones((5, 5), np.uint8)
_SHORTEST_STREAK = 10
_LEAST_EVIDENCE = 40
_MARGIN = 16
# This is in the image's own pixels.
_SMALL_LINE = 24


@dataclass(frozen=True)
class Window:
    """A part of an image, in its pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def whole(cls, pixels: Array) -> "Window":
        return cls(0, 0, pixels.shape[1], pixels.shape[0])

    @classmethod
    def around(cls, box: Box, margin: float = 0) -> "Window":
        cos, sin = abs(math.cos(box.angle)), abs(math.sin(box.angle))
        across = (box.length * cos + box.height * sin) / 2 + margin
        down = (box.length * sin + box.height * cos) / 2 + margin
        return cls(int(box.x - across), int(box.y - down), math.ceil(box.x + across), math.ceil(box.y + down))

    def __or__(self, other: "Window") -> "Window":
        corner = min(self.left, other.left), min(self.top, other.top)
        return Window(*corner, max(self.right, other.right), max(self.bottom, other.bottom))

    def __and__(self, other: "Window") -> "Window":
        corner = max(self.left, other.left), max(self.top, other.top)
        return Window(*corner, min(self.right, other.right), min(self.bottom, other.bottom))

    @property
    def area(self) -> int:
        return max(0, self.right - self.left) * max(0, self.bottom - self.top)

    def of(self, pixels: Array) -> Array:
        return pixels[self.top : self.bottom, self.left : self.right]

    def placed(self, boxes: Sequence[Box]) -> list[Box]:
        """Boxes that were found in the window, in the whole image's pixels."""
        return [replace(box, x=box.x + self.left, y=box.y + self.top) for box in boxes]

    def outside(self, boxes: Sequence[Box]) -> list[Box]:
        return [box for box in boxes if not (self & Window.around(box)).area]


def small_print_window(
    text_map: Array, scale: float, boxes: Sequence[Box], whole: Window, least_share: float
) -> Window | None:
    """The part of the image that holds all the streaks, if they fill enough of it. It cuts none of `boxes`."""
    is_text = (text_map > _FAINT).view(np.uint8)
    if scale * _LEAST_ZOOM > 1 or not is_text.any():
        return None
    thick = cv2.dilate(cv2.morphologyEx(is_text, cv2.MORPH_OPEN, _THICK), _RAGGED_EDGE)
    _, _, parts, _ = cv2.connectedComponentsWithStats(cv2.subtract(is_text, thick))
    streaks = parts[1:][parts[1:, 2:4].max(axis=1, initial=0) >= _SHORTEST_STREAK]
    if (evidence := streaks[:, cv2.CC_STAT_AREA].sum()) < _LEAST_EVIDENCE:
        return None
    start, end = streaks[:, :2].min(axis=0) - _MARGIN, (streaks[:, :2] + streaks[:, 2:4]).max(axis=0) + _MARGIN
    window, before = Window(*(round(edge / scale) for edge in (*start, *end))), None
    extents = [Window.around(box) for box in boxes]
    while window != before:
        before = window
        for extent in extents:
            window = window | extent if (window & extent).area else window
    window &= whole
    return window if evidence >= least_share * window.area * scale**2 else None


def runs_on(window: Window, found: Sequence[Box], whole: Window) -> bool:
    """Whether small print reaches the window's edge. Beyond it may lie more, too small to have left any streak."""
    nearby = (Window.around(box, box.height / 2) & whole for box in found if box.height < _SMALL_LINE)
    return any(window | extent != window for extent in nearby)
