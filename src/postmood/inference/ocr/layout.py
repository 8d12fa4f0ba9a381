"""Reading order: top to bottom, left to right, and side-by-side panels one after the other."""

import math
import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from statistics import median
from typing import NamedTuple

from postmood.inference.ocr.detection import Box


class _Line(NamedTuple):
    text: str
    left: float
    right: float
    top: float
    bottom: float


def in_reading_order(lines: Sequence[tuple[Box, str]]) -> str:
    if not lines:
        return ""
    # Angles are measured from the longest line's, or those just either side of upside down would cancel.
    main = max(lines, key=lambda line: line[0].length)[0].angle
    tilt = main + median(math.remainder(box.angle - main, math.tau) for box, _ in lines)
    pending, rows = [[_levelled(box, text, tilt) for box, text in lines]], []
    while pending:
        group = pending.pop()
        if parts := _panels(group) or _bands(group):
            pending.extend(reversed(parts))
        else:
            rows.extend(_rows(group))
    return "\n".join(rows)


def _levelled(box: Box, text: str, tilt: float) -> _Line:
    x = box.x * math.cos(tilt) + box.y * math.sin(tilt)
    y = box.y * math.cos(tilt) - box.x * math.sin(tilt)
    # Boxes carry a margin, so neighbouring lines overlap; their middle halves do not.
    return _Line(text, x - box.length / 2, x + box.length / 2, y - box.height / 4, y + box.height / 4)


def _gaps(starts: list[float], ends: list[float]) -> list[float]:
    """For intervals sorted by start: the free space before each one after the first."""
    return [start - end for start, end in zip(starts[1:], accumulate(ends, max), strict=False)]


def _panels(group: list[_Line]) -> list[list[_Line]]:
    """Split at a gutter that has several rows on each side, level with each other."""
    group = sorted(group, key=lambda line: line.left)
    for index, gap in enumerate(_gaps([line.left for line in group], [line.right for line in group]), 1):
        if gap > 0:
            sides = [group[:index], group[index:]]
            top = max(min(line.top for line in side) for side in sides)
            bottom = min(max(line.bottom for line in side) for side in sides)
            if top < bottom and all(len(_rows(side)) > 1 for side in sides):
                return sides
    return []


def _bands(group: list[_Line]) -> list[list[_Line]]:
    """Split at the tallest empty band."""
    group = sorted(group, key=lambda line: line.top)
    gaps = _gaps([line.top for line in group], [line.bottom for line in group])
    if not gaps or max(gaps) <= 0:
        return []
    index = gaps.index(max(gaps)) + 1
    return [group[:index], group[index:]]


def _rows(group: list[_Line]) -> list[str]:
    rows: list[list[_Line]] = []
    for line in sorted(group, key=lambda line: line.top + line.bottom):
        if rows and line.top < rows[-1][0].bottom:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [_joined(row) for row in rows]


def _joined(row: list[_Line]) -> str:
    directions = [unicodedata.bidirectional(character) for line in row for character in line.text]
    from_the_right = directions.count("AL") > directions.count("L")  # These are Arabic and left-to-right letters.
    return " ".join(line.text for line in sorted(row, key=lambda line: line.left, reverse=from_the_right))
