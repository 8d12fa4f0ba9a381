"""How closely OCR looks. A checkpoint names its setting, so that it is served the text that it was trained on."""

from dataclasses import dataclass

_MAX_SCALE = 2.0


@dataclass(frozen=True)
class OcrSetting:
    long_side: int
    """The detector's first view of an image, in pixels."""
    least_scale: float
    """Large images are not shrunk to `long_side`, or a screenshot's small print would leave no trace."""
    least_small_print: float
    """The share of an area that must look like small print, in the first view, for it to be worth a closer look."""

    def scale_for(self, height: int, width: int) -> float:
        return min(max(self.long_side / max(height, width), self.least_scale), _MAX_SCALE)


ALPHABET_FILE = "alphabet.json"
STANDARD = "standard"
OCR_SETTINGS = {STANDARD: OcrSetting(320, 0.4, 0.001), "light": OcrSetting(320, 0.4, 0.004)}
