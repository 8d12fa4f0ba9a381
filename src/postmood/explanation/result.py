"""An explanation. Points are (x, y), as shares of the upright image's width and height."""

from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass, field, fields
from html import escape
from typing import Any, Self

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
    notes: list[str] = field(default_factory=list)

    def strongest(self, words: list[Word], most: int = 6) -> list[tuple[str, float]]:
        """Those that matter most to the label, either way, with their weights."""
        weights = {word.text: word.weights[self.result.label] for word in words}
        return [item for item in sorted(weights.items(), key=lambda item: -abs(item[1]))[:most] if abs(item[1]) > 0.005]

    def to_dict(self, *, with_picture: bool = False) -> dict[str, Any]:
        """The result's fields, then the others. The picture, if it is asked for, is in base64."""
        values = asdict(self)
        picture = values.pop("picture")
        if with_picture:
            values["picture"] = picture and b64encode(picture).decode()
        return values.pop("result") | values

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of `to_dict`, also after a trip through JSON."""

        def own(kind: type) -> dict[str, Any]:
            return {one.name: values[one.name] for one in fields(kind) if one.name in values}

        def points(pairs: list[list[float]]) -> list[Point]:
            return [(x, y) for x, y in pairs]

        nested: dict[str, Any] = {
            "result": Result(**own(Result)),
            "words": [Word(**word) for word in values["words"]],
            "ocr_words": [Word(**word) for word in values["ocr_words"]],
            "regions": [Region(list(map(points, one["outlines"])), one["weights"]) for one in values["regions"]],
            "ocr_lines": [OcrLine(line["text"], points(line["corners"])) for line in values["ocr_lines"]],
            "picture": b64decode(values["picture"]) if values.get("picture") else None,
        }
        return cls(**own(cls) | nested)

    def to_html(self) -> str:
        """One self-contained page."""
        with needs_extra("explain"):
            from postmood.explanation.report import html_report

        return html_report(self)

    def _repr_html_(self) -> str:
        """A notebook shows the page in a frame, which keeps the styles of the two apart."""
        fit = "new ResizeObserver(([page]) => this.style.height = page.target.offsetHeight + 1 + 'px')"
        return (
            f'<iframe title="The explanation" sandbox="allow-same-origin" style="width: 100%; height: 50rem; border: 0"'
            f' onload="{fit}.observe(this.contentDocument.documentElement)" srcdoc="{escape(self.to_html())}"></iframe>'
        )
