"""Telling Bengali lines by sight, cheaply enough to try on every image.

Bengali letters hang from a headline that joins each word. The Latin recogniser skips such words or reads them unsurely,
so only the stretches that it could not read are looked at.
"""

import cv2
import numpy as np

from postmood.core.stages import LINE_HEIGHT, Array

_LEAST_STRETCH = 2
_HEADLINE = np.ones((1, LINE_HEIGHT // 2), np.uint8)
_LEAST_COVER = 0.35
_STEM_DEPTH = LINE_HEIGHT // 6
_STEM_SPACING = 0.6 * LINE_HEIGHT


def unread_stretches(read_at: Array, length: float) -> list[tuple[float, float]]:
    """The long gaps between a line's sure characters. All positions are in line heights from its start."""
    edges = np.concatenate([[0], read_at[read_at < length], [length]])
    return [(edges[index], edges[index + 1]) for index in np.flatnonzero(np.diff(edges) >= _LEAST_STRETCH)]


def headline_length(ink: Array) -> int:
    """In pixels; 0 unless a line runs through the upper half, with many stems hanging from it."""
    is_ink = (ink > 110).astype(np.uint8)
    lines = cv2.morphologyEx(is_ink, cv2.MORPH_OPEN, _HEADLINE, borderValue=[0])
    lines = cv2.dilate(lines, np.ones((3, 1), np.uint8))  # for a slight tilt
    row = int(lines[: len(ink) // 2].sum(1).argmax())
    length = int(lines[row].sum())
    if length < _LEAST_COVER * ink.shape[1]:
        return 0
    _, parts = cv2.connectedComponents(is_ink)
    hanging = np.isin(parts[row + _STEM_DEPTH], parts[row + 1][(lines[row] & is_ink[row + 1]) > 0])
    stems = np.count_nonzero(hanging[1:] & ~hanging[:-1])
    return length if stems * _STEM_SPACING >= length else 0
