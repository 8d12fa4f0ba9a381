"""An explanation. Points are (x, y), as shares of the upright image's width and height."""

from dataclasses import asdict, dataclass, field
from typing import Any

from postmood.core.errors import needs_extra
from postmood.core.posts import ByLabel, Result

DEFAULT_SAMPLES = 256

Point = tuple[float, float]


@dataclass(frozen=True)
class Word:
    """`weights` is how much the word's presence adds to each label's probability. Repeats of a word share them."""

    text: str
    start: int
    end: int
    weights: ByLabel


@dataclass(frozen=True)
class Region:
    outlines: list[list[Point]]
    weights: ByLabel


@dataclass(frozen=True)
class OcrLine:
    text: str
    corners: list[Point]


@dataclass(frozen=True)
class Explanation:
    """docs/explaining.md describes each field."""

    result: Result
    text: str
    samples: int
    seed: int
    words: list[Word]
    ocr_words: list[Word]
    regions: list[Region]
    ocr_lines: list[OcrLine]
    image_alone: ByLabel | None
    text_alone: ByLabel | None
    consistent: float | None
    discrepant: float | None
    heat_map: list[list[float]] | None
    picture: bytes | None = field(repr=False)

    def strongest(self, words: list[Word], most: int = 6) -> list[tuple[str, float]]:
        """Those that matter most to the label, either way, with their weights."""
        weights = {word.text: word.weights[self.result.label] for word in words}
        return [item for item in sorted(weights.items(), key=lambda item: -abs(item[1]))[:most] if abs(item[1]) > 0.005]

    def to_dict(self) -> dict[str, Any]:
        """The result's fields, then the others but the picture."""
        fields = asdict(self)
        del fields["picture"]
        return fields.pop("result") | fields

    def to_html(self) -> str:
        """One self-contained page."""
        with needs_extra("explain"):
            from postmood.explanation.report import html_report

        return html_report(self)
