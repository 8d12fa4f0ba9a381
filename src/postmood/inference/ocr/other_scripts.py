"""A second reading, by Tesseract, of the lines that the detector finds and the recogniser cannot read."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import regex

from postmood.core.stages import Array
from postmood.inference.ocr import limits, tesseract
from postmood.inference.ocr.detection import Box
from postmood.inference.ocr.ink import inks_in
from postmood.inference.ocr.recognition import Line
from postmood.inference.ocr.suspects import MOST_OF_A_LINE, SMALLEST_LINE, hides_writing, is_suspect, is_unsure

UNREAD_TEXT = "the image has text that could not be read"

_MOST_FAILED_TRIALS = 2
# These three are in line heights.
_HALF_A_LETTER = 0.25
_LEAST_TO_WARN = 3.5
_LONGEST_TRIAL = 16
# These are levels of Tesseract's confidence, which runs to 100.
_CONFIDENT, _CONVINCING, _PROMISING, _PLAUSIBLE, _LEGIBLE = 86, 72, 65, 58, 45
# Thai's model is this much surer than the others, of lines that are not in its script.
_OVERCONFIDENCE = {"Thai": 8}
_SHORTEST_WORD = 3
_SPARSEST = 0.8  # This is in letters for each line height.
# The recogniser is sure that Cyrillic letters are the Latin ones that they look like.
_LOOKS_LATIN = "Cyrillic"


class _Reading(NamedTuple):
    confidence: int
    text: str


class OtherScripts:
    def __init__(self) -> None:
        self._tesseract = tesseract.Tesseract(tesseract.installed_models())
        self._scripts = [script for script, name in tesseract.MODELS.items() if name in self._tesseract.models]

    def reread(self, pixels: Array, lines: Sequence[Line]) -> tuple[list[tuple[Box, str]], list[str]]:
        """Each line's box and text, and warnings. An image with no clear, unread line stays as it is."""
        found = {line: (line.box, line.text) for line in lines}
        suspects = [line for line in lines if is_suspect(line) and hides_writing(pixels, line)]
        suspects.sort(key=lambda line: -line.unread_length * line.box.height)
        warnings, allowance, failures = [], limits.MAX_REREAD_LINES, 0
        pending = [line for line in lines if line.box.height >= SMALLEST_LINE]
        scripts = list(self._scripts)
        for trial in suspects:
            if trial not in pending or failures == _MOST_FAILED_TRIALS or not scripts:
                continue
            if not (identified := self._identify(pixels, trial, scripts)):
                failures += 1
                continue
            script, is_flipped = identified
            scripts.remove(script)
            doubtful = [line for line in pending if line.legibility < 1 or script == _LOOKS_LATIN]
            doubtful.sort(key=lambda line: line.box.y)
            if len(doubtful) > allowance:
                warnings.append(limits.TOO_MUCH_TEXT)
            for line in doubtful[:allowance]:
                box = line.box.flipped() if is_flipped and line.box.is_steep == trial.box.is_steep else line.box
                if reading := self._second_reading(pixels, replace(line, box=box), script):
                    found[line] = box, reading.text
                    if reading.confidence >= _CONVINCING or line is trial:  # Another script may suit the others better.
                        pending.remove(line)
            allowance = max(0, allowance - len(doubtful))
        unread = [line for line in suspects if found[line][1] == line.text]
        if sum(line.unread_length for line in unread) >= _LEAST_TO_WARN:
            warnings.append(self._unread_warning())
            # What the recogniser made of these lines is noise, which must not be scored as the image's words.
            found |= {line: (line.box, "") for line in unread if is_unsure(line)}
        return [(box, text) for box, text in found.values() if text], warnings

    def _identify(self, pixels: Array, line: Line, scripts: Sequence[str]) -> tuple[str, bool] | None:
        """The script that the line's longest unread stretch is in, and whether it is upside down."""
        start, end = line.longest_unread
        if line.unread_length >= MOST_OF_A_LINE * line.length:  # A cut through a word would lower the confidence.
            start, end = 0, line.length
        # A stretch runs from the middle of one sure character to that of the next, and half a letter reads badly.
        start, end = start + _HALF_A_LETTER * (start > 0), end - _HALF_A_LETTER * (end < line.length)
        box = line.box.part(start, min(end, start + _LONGEST_TRIAL))
        for is_flipped in (False, True) if end - start >= _LEAST_TO_WARN else (False,):
            candidates = inks_in(pixels, box.flipped() if is_flipped else box)
            best = 0, ""
            for script in scripts:
                confidence, text = self._read(candidates, (tesseract.MODELS[script],), retry_from=_PROMISING)
                # A pattern may be read with confidence, but only as a few letters among signs.
                if _letters_in(script, text) >= max(_SHORTEST_WORD, _SPARSEST * box.length / box.height, len(text) / 2):
                    best = max(best, (confidence - _OVERCONFIDENCE.get(script, 0), script))
                if best[0] >= _CONFIDENT:
                    break
            if best[0] >= _CONVINCING:
                return best[1], is_flipped
        return None

    def _second_reading(self, pixels: Array, line: Line, script: str) -> _Reading | None:
        """None if the first reading is the likelier one."""
        names: tuple[str, ...] = (tesseract.MODELS[script],)
        # Given the choice, Tesseract turns some words into English ones, so only a mixed line gives it the choice.
        is_mixed = line.unread and _letters_in("Latin", line.text) >= _SHORTEST_WORD <= len(line.sure_at)
        if is_mixed and tesseract.ENGLISH in self._tesseract.models:
            names += (tesseract.ENGLISH,)
        reading = self._read(inks_in(pixels, line.box), names)
        needed = _CONVINCING if line.legibility < 1 else _CONFIDENT
        if line.legibility < 0.5:
            needed = _LEGIBLE if is_suspect(line) else _PLAUSIBLE
        return reading if reading.confidence >= needed and _letters_in(script, reading.text) > 1 else None

    def _read(self, candidates: Sequence[Array], names: tuple[str, ...], retry_from: int = 0) -> _Reading:
        best = _Reading(0, "")
        for find_baseline, ink in product((False, True), candidates):
            if (retry_from if find_baseline else 0) <= best.confidence < _CONFIDENT:
                text, confidence = self._tesseract.read(ink, names, find_baseline=find_baseline)
                best = max(best, _Reading(confidence, text)) if text else best
        return best

    def _unread_warning(self) -> str:
        missing = {script: name for script, name in tesseract.MODELS.items() if script not in self._scripts}
        if not missing:
            return UNREAD_TEXT
        return f"{UNREAD_TEXT}; to read {', '.join(missing)}, {tesseract.how_to_install(list(missing.values()))}"


def _letters_in(script: str, text: str) -> int:
    return len(regex.findall(rf"\p{{Script={script}}}", text))
