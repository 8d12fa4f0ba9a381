"""The bound on the work for one image. Real screenshots stay well within it."""

from collections.abc import Sequence
from itertools import accumulate
from statistics import median

from postmood.inference.ocr.detection import Box

MAX_LINES = 1000
MAX_TOTAL_LENGTH = 9000
"""Of all the lines, in line heights. One height holds two or three Latin letters."""
MAX_CLOSER_PIXELS = 6_000_000
MAX_REREAD_LINES = 150
TOO_MUCH_TEXT = "the image has more text than OCR's limit, and only part of it was read"

_HEADING = 1.5


def within_limits(boxes: Sequence[Box]) -> list[Box]:
    """As many of the boxes as may be read: headings first, and then the others from the top."""
    usual = median(box.height for box in boxes) if boxes else 0
    ordered = sorted(boxes, key=lambda box: (box.height < _HEADING * usual, box.y))[:MAX_LINES]
    totals = accumulate(box.length / box.height for box in ordered)
    return [box for box, total in zip(ordered, totals, strict=True) if total <= MAX_TOTAL_LENGTH]
