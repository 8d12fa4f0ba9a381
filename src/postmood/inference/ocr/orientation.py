"""Which way up text is. A box does not say at which end its line starts, so a doubtful one is read from both."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from postmood.core.stages import Array
from postmood.inference.ocr.detection import Box
from postmood.inference.ocr.recognition import Line

Recognize = Callable[[Sequence[Box]], list[Line]]

_LEGIBLE = 0.7
_TRIAL_LINES = 2
# These three are in line heights.
_SHORTEST_TRIAL = 1.5
_LONGEST_TRIAL = 8
_LEAST_TURNED_TEXT = 4


class Orientation:
    """Level lines and steep ones are judged apart, as a caption may be level over a photograph that is on its side."""

    def __init__(self, lines: Sequence[Line], recognize: Recognize) -> None:
        self._recognize = recognize
        self._groups = [[line for line in lines if line.box.is_steep == steep] for steep in (False, True)]
        self._is_backwards = [self._reads_better_flipped(group) for group in self._groups]

    def quarter_turns(self) -> int:
        """How often the image must be turned anticlockwise to set most of its text upright."""
        lengths = [
            sum(line.length * (1 if is_backwards else line.legibility) for line in group)
            for group, is_backwards in zip(self._groups, self._is_backwards, strict=True)
        ]
        main = lengths.index(max(lengths))
        if lengths[main] < _LEAST_TURNED_TEXT:
            return 0
        angle = max(self._groups[main], key=lambda line: line.box.length).box.angle
        return (round(angle / (math.pi / 2)) + 2 * self._is_backwards[main]) % 4

    def righted(self) -> list[Line]:
        """The lines, with those that were read from the wrong end read again."""
        lines = []
        for group, is_backwards in zip(self._groups, self._is_backwards, strict=True):
            flipped = self._recognize([line.box.flipped() for line in group]) if is_backwards else group
            lines += [max(pair, key=lambda line: len(line.sure_at)) for pair in zip(flipped, group, strict=True)]
        return lines

    def _reads_better_flipped(self, group: Sequence[Line]) -> bool:
        lines = [line for line in group if line.length >= _SHORTEST_TRIAL]
        if sum(line.box.length * (line.legibility - _LEGIBLE) for line in lines) >= 0:
            return False
        trials = sorted(lines, key=lambda line: line.box.length * (line.legibility - 1))[:_TRIAL_LINES]
        parts = [(line, min(line.length, _LONGEST_TRIAL)) for line in trials]
        flipped = self._recognize([line.box.part(0, length).flipped() for line, length in parts])
        sure = sum(at < length for line, length in parts for at in line.sure_at)
        # Upside down, some scripts give a few sure Latin letters, but never a legible line.
        is_legible = any(line.legibility >= _LEGIBLE for line in flipped)
        return is_legible and sum(len(line.sure_at) for line in flipped) >= 1.5 * sure + 3


def turned_back(box: Box, quarter_turns: int, turned: Array) -> Box:
    """A box in an image that was turned anticlockwise, in the pixels of the image as it was."""
    height, width = turned.shape[:2]
    for _ in range(quarter_turns):
        box = replace(box, x=height - 1 - box.y, y=box.x, angle=box.angle + math.pi / 2)
        height, width = width, height
    return box
