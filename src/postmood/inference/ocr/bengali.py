"""A second reading, by Tesseract, of the images whose lines look Bengali. PP-OCR has no Bengali recogniser."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from postmood.core.errors import PostError
from postmood.core.stages import LINE_HEIGHT, Array
from postmood.inference.ocr import tesseract
from postmood.inference.ocr.detection import Box
from postmood.inference.ocr.headline import headline_length, unread_stretches
from postmood.inference.ocr.ink import inks
from postmood.inference.ocr.recognition import crop_line
from postmood.preprocess.scripts import holds_bengali

_SMALLEST_LINE = 14
# The detector's boxes can cut the signs above and below Bengali letters.
_HEIGHTENING = 1.2
_WIDEST_STRIP = 3200
# In pixels of headline. Some English images show less than this, so it takes Tesseract to tell.
_UNMISTAKABLE = 240
_CONFIDENT, _CONVINCING, _LEGIBLE = 75, 55, 30
_LATIN_WORD = 3


@dataclass(frozen=True)
class Line:
    """As the Latin recogniser read it."""

    box: Box
    text: str
    read_at: Array
    """Where its sure Latin letters and digits are, in line heights from its start."""


@dataclass(frozen=True)
class _Doubt:
    inks: list[Array]
    headline: int
    languages: str


class BengaliReader:
    def __init__(self) -> None:
        folder = tesseract.models_folder()
        self._tesseract = tesseract.Tesseract(folder) if folder else None

    def texts(self, pixels: Array, lines: Sequence[Line]) -> list[str]:
        """Each line's text. Lines that were read whole, and images with no Bengali, stay as they are."""
        doubts = {index: doubt for index, line in enumerate(lines) if (doubt := _doubt(pixels, line))}
        suspects = {index: doubt for index, doubt in doubts.items() if doubt.headline}
        if self._tesseract is None:
            if sum(doubt.headline for doubt in suspects.values()) >= _UNMISTAKABLE:
                raise PostError(f"the image seems to hold Bengali text; to read it, {tesseract.HOW_TO_INSTALL}")
            return [line.text for line in lines]
        readings = {index: _read(self._tesseract, doubt) for index, doubt in suspects.items()}
        if not any(holds_bengali(text) and confidence >= _CONVINCING for text, confidence in readings.values()):
            return [line.text for line in lines]
        readings |= {index: _read(self._tesseract, doubt) for index, doubt in doubts.items() if index not in suspects}
        reread = {index: text if confidence >= _LEGIBLE else "" for index, (text, confidence) in readings.items()}
        return [reread.get(index, line.text) for index, line in enumerate(lines)]


def _doubt(pixels: Array, line: Line) -> _Doubt | None:
    box = line.box
    stretches = unread_stretches(line.read_at, box.length / box.height)
    if not stretches or box.height < _SMALLEST_LINE:
        return None
    candidates = inks(crop_line(pixels, replace(box, height=box.height * _HEIGHTENING), _WIDEST_STRIP))
    scale = min(LINE_HEIGHT / _HEIGHTENING, _WIDEST_STRIP * box.height / box.length)
    columns = [slice(int(start * scale), int(end * scale) + 1) for start, end in stretches]
    headline = max(sum(headline_length(ink[:, part]) for part in columns) for ink in candidates)
    # Given the choice, Tesseract turns some Bengali words into English ones.
    return _Doubt(candidates, headline, tesseract.MIXED if len(line.read_at) >= _LATIN_WORD else tesseract.BENGALI)


def _read(engine: tesseract.Tesseract, doubt: _Doubt) -> tuple[str, int]:
    best = "", 0
    for ink in doubt.inks:
        if best[1] < _CONFIDENT and ink.any():
            text, confidence = engine.read(ink, doubt.languages)
            best = (text, confidence) if text and confidence > best[1] else best
    return best
