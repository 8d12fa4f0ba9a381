"""An explanation as one self-contained HTML page."""

import io
from bisect import bisect_right
from collections.abc import Iterator

import numpy as np
from PIL import Image

from postmood.core.pages import jpeg_url, rendered
from postmood.explanation.result import Explanation, Point, Word

# The percentage points at which each depth of colour starts. Words, regions and patches share them in every report.
_STEPS = (1, 3, 10, 25)
_CONTEXT_CHARACTERS = 160

Area = tuple[list[list[Point]], float]
"""Some outlines in the image, and their weight for the label."""


def html_report(explanation: Explanation) -> str:
    label, picture = explanation.result.label, explanation.picture
    ranking = sorted(explanation.result.probabilities.items(), key=lambda item: -item[1])
    texts = [
        ("The post's words", explanation.text, explanation.words),
        ("The words in the image", explanation.result.ocr_text, explanation.ocr_words),
    ]
    return rendered(
        "explanation/report.html",
        it=explanation,
        label=label,
        runner_up=ranking[1][0],
        picture=picture and jpeg_url(picture),
        size=picture and Image.open(io.BytesIO(picture)).size,
        regions=[(one.outlines, one.weights[label]) for one in explanation.regions if _depth(one.weights[label])],
        patches=[(outlines, weight) for outlines, weight in _patches(explanation) if _depth(weight)],
        texts=[
            (title, list(_pieces(text, words)), explanation.strongest(words)) for title, text, words in texts if text
        ],
        steps=_STEPS,
        depth=_depth,
        path=_path,
    )


def _depth(weight: float) -> int:
    return bisect_right(_STEPS, abs(round(100 * weight)))


def _pieces(text: str, words: list[Word]) -> Iterator[tuple[str, Word | None]]:
    """The weighed words and what lies between them, with only a little of what lies before and after."""
    position = max(0, words[0].start - _CONTEXT_CHARACTERS) if words else 0
    yield "…" * (position > 0), None
    for word in words:
        yield text[position : word.start], None
        yield word.text, word
        position = word.end
    end = position + _CONTEXT_CHARACTERS if words else len(text)
    yield text[position:end] + "…" * (end < len(text)), None


def _patches(explanation: Explanation) -> Iterator[Area]:
    """The heat map's squares, with its log-odds turned into falls in probability, as the other weights are."""
    falls = np.array(explanation.heat_map or [[0]])
    probability = explanation.result.probabilities[explanation.result.label]
    weights = probability - probability / (probability + (1 - probability) * np.exp(falls))
    for (row, column), weight in np.ndenumerate(weights):
        corners = [((column + x) / len(falls), (row + y) / len(falls)) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
        yield [corners], float(weight)


def _path(outlines: list[list[Point]], size: tuple[int, int]) -> str:
    return "".join(f"M{' '.join(f'{x * size[0]:.1f},{y * size[1]:.1f}' for x, y in one)}Z" for one in outlines)
