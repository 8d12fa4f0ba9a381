"""How closely OCR looks. A checkpoint names its setting, so that it is served the text that it was trained on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OcrSetting:
    long_side: int
    """The detector's view of an image, in pixels."""
    least_scale: float
    """Large images are not shrunk to `long_side`, or a screenshot's small print would vanish."""


ALPHABET_FILE = "alphabet.json"
STANDARD = "standard"
OCR_SETTINGS = {STANDARD: OcrSetting(416, 0.45), "light": OcrSetting(320, 0.3)}
