"""An explanation as one self-contained HTML page."""

import io
from base64 import b64encode
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from PIL import Image

from postmood.core.pages import rendered
from postmood.explanation.result import Explanation, Point, Region, Word

# Tints are relative to a slot's strongest part, but a slot that hardly matters must stay pale.
_LEAST_FULL_TINT = 0.05
_FAINTEST_REGION = 0.15


def html_report(explanation: Explanation) -> str:
    label, picture = explanation.result.label, explanation.picture
    regions = zip(explanation.regions, _strengths(explanation.regions, label), strict=True)
    texts = [
        ("The post's words", explanation.text, explanation.words),
        ("The words in the image", explanation.result.ocr_text, explanation.ocr_words),
    ]
    return rendered(
        "explanation/report.html",
        it=explanation,
        label=label,
        runner_up=sorted(explanation.result.probabilities.items(), key=lambda item: -item[1])[1][0],
        picture=picture and _data_url(picture, "jpeg"),
        size=picture and Image.open(io.BytesIO(picture)).size,
        regions=[(one, strength) for one, strength in regions if abs(strength) >= _FAINTEST_REGION],
        heat=explanation.heat_map and _coloured(explanation.heat_map),
        texts=[
            (title, list(_pieces(text, words, label)), explanation.strongest(words))
            for title, text, words in texts
            if text
        ],
        path=_path,
    )


def _strengths(parts: Sequence[Word | Region], label: str) -> list[float]:
    full = max([_LEAST_FULL_TINT, *(abs(part.weights[label]) for part in parts)])
    return [part.weights[label] / full for part in parts]


def _pieces(text: str, words: list[Word], label: str) -> Iterator[tuple[str, Word | None, float]]:
    position = 0
    for word, strength in zip(words, _strengths(words, label), strict=True):
        yield text[position : word.start], None, 0
        yield word.text, word, strength
        position = word.end
    yield text[position:], None, 0


def _path(outlines: list[list[Point]], size: tuple[int, int]) -> str:
    return "".join(f"M{' '.join(f'{x * size[0]:.1f},{y * size[1]:.1f}' for x, y in one)}Z" for one in outlines)


def _coloured(heat_map: list[list[float]]) -> str:
    """In viridis, whose brightness rises with the heat, so that it reads the same to every eye."""
    heat = np.array(heat_map)
    levels = (255 * (heat - heat.min()) / max(np.ptp(heat), 1e-9)).astype(np.uint8)
    colours = cv2.applyColorMap(cv2.resize(levels, (112, 112), interpolation=cv2.INTER_CUBIC), cv2.COLORMAP_VIRIDIS)
    return _data_url(cv2.imencode(".png", colours)[1].tobytes(), "png")


def _data_url(image: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(image).decode()}"
