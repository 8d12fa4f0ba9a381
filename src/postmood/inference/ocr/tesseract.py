"""Reading one line of ink with Tesseract."""

import os
import threading
from pathlib import Path
from typing import Any

import cv2

from postmood.core.stages import Array

BENGALI, MIXED = "ben", "ben+eng"
HOW_TO_INSTALL = (
    "run: apt install tesseract-ocr-ben tesseract-ocr-eng, "
    "or set POSTMOOD_TESSDATA to a folder with ben.traineddata and eng.traineddata"
)
_DEBIAN_FOLDERS = "tesseract-ocr/*/tessdata"


def models_folder() -> Path | None:
    named = os.environ.get("POSTMOOD_TESSDATA")
    folders = [Path(named)] if named else sorted(Path("/usr/share").glob(_DEBIAN_FOLDERS), reverse=True)
    return next(
        (one for one in folders if all((one / f"{name}.traineddata").is_file() for name in MIXED.split("+"))), None
    )


class Tesseract(threading.local):
    """Each thread has engines of its own, loaded when it first needs them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._engines: dict[str, Any] = {}

    def read(self, ink: Array, languages: str) -> tuple[str, int]:
        """The text, and a confidence from 0 to 100."""
        import tesserocr

        if languages not in self._engines:
            # Its layout analysis loses a fifth of the lines, so that is skipped.
            self._engines[languages] = tesserocr.PyTessBaseAPI(str(self._folder), languages, tesserocr.PSM.RAW_LINE)
        engine = self._engines[languages]
        page = cv2.copyMakeBorder(255 - ink, 8, 8, 16, 16, cv2.BORDER_CONSTANT, value=[255])
        engine.SetImageBytes(page.tobytes(), page.shape[1], page.shape[0], 1, page.shape[1])
        engine.SetSourceResolution(300)
        return " ".join(engine.GetUTF8Text().split()), engine.MeanTextConf()
