"""Lifting a line's letters off whatever is behind them, since Tesseract needs plain ink on plain paper."""

from dataclasses import replace

import cv2
import numpy as np

from postmood.core.stages import Array
from postmood.inference.ocr.detection import Box
from postmood.inference.ocr.recognition import levelled

_STRIP_HEIGHT, WIDEST_STRIP = 64, 4000
# The detector's boxes can cut the signs above and below letters, so this share of their height is added.
_MARGIN = 0.4
INK_SCALE = _STRIP_HEIGHT / (1 + _MARGIN)
"""The pixels of ink for each line height."""
_MIDDLE = slice(_STRIP_HEIGHT // 4, -_STRIP_HEIGHT // 4)
_BOX_EDGE = round((_STRIP_HEIGHT - INK_SCALE) / 2)
_MOST_INK = 0.65 * 255
_WIDER_THAN_A_STROKE = np.ones((13, 13), np.uint8)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_LEAST_CONTRAST = 40
_COLOUR_TOLERANCE = 70
_FAINT_LEVEL, _PART_LEVEL, _PEAK_LEVEL = 0.4, 0.65, 0.88
_PLAIN_SHARE = 0.02
_MOST_CONTACT = 0.25
_INK_LEVEL = 128
_LEAST_SHARE = 0.3


def inks_in(pixels: Array, box: Box) -> list[Array]:
    """The box's letters if they are light, and if they are dark, each cut to size. The likelier comes first.

    Levels run from 0 for no ink to 255. The wrong guess mostly finds only the holes in letters, and is then left out.
    """
    margin = box.height * _MARGIN
    box = replace(box, length=box.length + margin, height=box.height + margin)
    strip = levelled(pixels, box, min(round(_STRIP_HEIGHT * box.length / box.height), WIDEST_STRIP), _STRIP_HEIGHT)
    # On a sign that is narrower than the strip, the wrong guess finds the sign itself.
    guesses = [ink for ink in (_light_ink(strip), _light_ink(255 - strip)) if ink[_MIDDLE].mean() < _MOST_INK]
    found = sorted(guesses, key=lambda ink: -int(ink.sum()))
    likely = [ink for ink in found if ink.max() > _INK_LEVEL and ink.sum() >= _LEAST_SHARE * found[0].sum()]
    return [_trimmed(ink) for ink in likely]


def _trimmed(ink: Array) -> Array:
    left, top, width, height = cv2.boundingRect((ink > _INK_LEVEL).view(np.uint8))
    return ink[top : top + height, left : left + width]


def _light_ink(strip: Array) -> Array:
    """What has the colour of the thin bright strokes, and is cut off from the strip's top and bottom.

    An outline does that cutting off, so outlined letters come away from any photograph.
    """
    grey = cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)
    thinness = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, _WIDER_THAN_A_STROKE)[_MIDDLE]
    fill = np.median(strip[_MIDDLE][thinness >= np.percentile(thinness, 93)], axis=0).astype(np.float32)
    paper = np.percentile(grey[_MIDDLE], 10)
    level = np.clip((grey - np.float32(paper)) / max(fill @ _LUMA - paper, _LEAST_CONTRAST), 0, 1)
    tint = strip.astype(np.float32) - grey[..., None]
    wrong_tint = np.abs(tint - level[..., None] * (fill - fill @ _LUMA)).max(axis=2)
    level *= np.clip(1.5 - wrong_tint / _COLOUR_TOLERANCE, 0, 1)
    # On plain paper, even faint dots and accents are ink.
    is_plain = any(np.mean(level[[row, -1 - row]] > _FAINT_LEVEL) < _PLAIN_SHARE for row in (0, _BOX_EDGE))
    part_level, peak_level = (_FAINT_LEVEL, _FAINT_LEVEL) if is_plain else (_PART_LEVEL, _PEAK_LEVEL)
    count, parts, sizes, _ = cv2.connectedComponentsWithStats((level > part_level).astype(np.uint8), connectivity=4)
    is_kept = np.zeros(count, np.uint8)
    is_kept[parts[level > peak_level]] = 1  # a gap between outlines is seldom as bright as the letters
    # A word's signs may graze the edge, but a background lies along it.
    contact = np.bincount(parts[[0, -1]].ravel(), minlength=count)
    is_kept[contact > _MOST_CONTACT * sizes[:, cv2.CC_STAT_WIDTH]] = 0
    return (255 * level * cv2.dilate(is_kept[parts], np.ones((3, 3), np.uint8))).astype(np.uint8)
