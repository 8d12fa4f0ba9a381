"""Telling writing that the recogniser could not read from blur, texture and unusual typefaces."""

import numpy as np

from postmood.core.stages import Array
from postmood.inference.ocr.ink import INK_SCALE, WIDEST_STRIP, inks_in
from postmood.inference.ocr.recognition import Line

MOST_OF_A_LINE = 0.7
# These two are in pixels. Below the first, a few unread words are more often blurred than in another script.
_SMALLEST_CLEAR_LINE, SMALLEST_LINE = 18, 10
# These three are lengths of unread stretches, in line heights.
_LEAST_SUSPECT, _LEAST_IN_A_READ_LINE, _LEAST_IN_A_SMALL_LINE = 2.4, 3.5, 8
# A crowd, a grille or a row of logos gets a lower score from the detector than writing does.
_SURELY_TEXT, _LIKELY_TEXT = 0.95, 0.88
_ROW_OF_CHARACTERS = 6
# The recogniser is at least this confident of an unusual typeface, and less so of another script.
_ODD_LETTERING = 0.72
_INKED_SHARE = 0.6


def is_unsure(line: Line) -> bool:
    return 2 * len(line.sure_at) < line.characters


def is_suspect(line: Line) -> bool:
    """Whether the detector is sure of a line in which the recogniser left a long stretch unread."""
    is_a_row = line.characters >= _ROW_OF_CHARACTERS
    if is_a_row and is_unsure(line) and line.confidence >= _ODD_LETTERING:
        return False
    # Texture seldom yields a whole row of characters, and writing in another script often does.
    if line.box.score < (_LIKELY_TEXT if is_a_row and line.characters >= line.length else _SURELY_TEXT):
        return False
    start, end = line.longest_unread
    if line.box.height < _SMALLEST_CLEAR_LINE:
        return line.box.height >= SMALLEST_LINE and end - start >= _LEAST_IN_A_SMALL_LINE
    return end - start >= max(_LEAST_SUSPECT, min(_LEAST_IN_A_READ_LINE, MOST_OF_A_LINE * line.length))


def hides_writing(pixels: Array, line: Line) -> bool:
    """Whether its longest unread stretch has ink along much of it, and so is more than a wide gap."""
    start, end = line.longest_unread
    inked = (np.count_nonzero(ink.any(axis=0)) for ink in inks_in(pixels, line.box.part(start + 0.5, end - 0.5)))
    return max(inked, default=0) >= _INKED_SHARE * min((end - start - 1) * INK_SCALE, WIDEST_STRIP)
