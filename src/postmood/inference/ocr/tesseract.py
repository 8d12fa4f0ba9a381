"""Reading one line of ink with Tesseract, where it is installed."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2

from postmood.core.errors import PostmoodError
from postmood.core.stages import Array
from postmood.core.storage import file_checksum

ENGLISH = "eng"
# Each script that the recogniser lacks, by its Unicode name, with the Tesseract model that reads it.
MODELS = {"Bengali": "ben", "Cyrillic": "rus", "Arabic": "ara", "Devanagari": "hin", "Thai": "tha", "Hangul": "kor"}
FOLDER_VARIABLE = "POSTMOOD_TESSDATA"
_DEBIAN_FOLDERS = "tesseract-ocr/*/tessdata"
_VARIABLES = {
    "preserve_interword_spaces": "1",  # Otherwise a space follows every Thai letter and Korean syllable.
    "tessedit_do_invert": "0",  # It is always given dark ink, so a second try in negative only costs time.
}
_DIRECTION_MARKS = dict.fromkeys([0x200E, 0x200F])


def installed_models() -> dict[str, Path]:
    """The files of the models that can be used, by Tesseract's names for them."""
    named = os.environ.get(FOLDER_VARIABLE)
    folder = Path(named) if named else max(Path("/usr/share").glob(_DEBIAN_FOLDERS), default=None)
    if folder is None or find_spec("tesserocr") is None:
        return {}
    files = {name: folder / f"{name}.traineddata" for name in (*MODELS.values(), ENGLISH)}
    return {name: file for name, file in files.items() if file.is_file()}


def fingerprint() -> dict[str, str]:
    """Changes whenever what is installed could change a reading."""
    checksums = {name: file_checksum(file) for name, file in installed_models().items()}
    return checksums and checksums | {"tesserocr": version("tesserocr")}


def how_to_install(names: Sequence[str]) -> str:
    packages = " ".join(f"tesseract-ocr-{name}" for name in names)
    program = "" if find_spec("tesserocr") else "pip install tesserocr, and "
    return f"run {program}apt install {packages} (or put those models in a folder, and set {FOLDER_VARIABLE} to it)"


class Tesseract:
    """Threads borrow its engines, which take tens of megabytes each. One is loaded only when none is idle."""

    def __init__(self, models: dict[str, Path]) -> None:
        self.models = models
        self._idle: dict[tuple[str, ...], list[Any]] = {}

    def read(self, ink: Array, names: tuple[str, ...], *, find_baseline: bool) -> tuple[str, int]:
        """The text as the named models read it together, and a confidence from 0 to 100.

        Letting Tesseract find the baseline loses some lines, but saves those that have specks above or below them.
        """
        import tesserocr

        idle = self._idle.setdefault(names, [])
        try:
            engine = idle.pop()
        except IndexError:
            folder, joined = self.models[names[0]].parent, "+".join(names)
            try:
                engine = tesserocr.PyTessBaseAPI(str(folder), joined, variables=_VARIABLES)
            except RuntimeError as error:
                raise PostmoodError(f"Tesseract cannot load the model {joined} in {folder}; replace it") from error
        engine.SetPageSegMode(tesserocr.PSM.SINGLE_LINE if find_baseline else tesserocr.PSM.RAW_LINE)
        # A raw line is shrunk to a fixed height, so any wider margin would cost it detail.
        margin = 10 if find_baseline else 2
        page = cv2.copyMakeBorder(255 - ink, margin, margin, 2 * margin, 2 * margin, cv2.BORDER_CONSTANT, value=[255])
        engine.SetImageBytes(page.tobytes(), page.shape[1], page.shape[0], 1, page.shape[1])
        engine.SetSourceResolution(300)
        text = " ".join(engine.GetUTF8Text().translate(_DIRECTION_MARKS).split())
        words = engine.MapWordConfidences() if text else []
        idle.append(engine)
        # Weighted by length, so that a speck which is read as a word counts for little.
        return text, sum(len(word) * sure for word, sure in words) // max(1, sum(len(word) for word, _ in words))
