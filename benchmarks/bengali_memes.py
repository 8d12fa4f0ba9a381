"""Captions drawn as memes, with correct shaping: synthetic stand-ins for MemoSen's images."""

import io
import random
import re
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

BENGALI_FONTS = ("Noto Sans Bengali:bold", "Noto Sans Bengali", "Noto Serif Bengali:bold", "Lohit Bengali", "Mukti")
LATIN_FONT = "Noto Sans:bold"
# Ink, outline, and the band behind the text (None for the photograph itself).
STYLES = {
    "outlined": ("white", "black", None),
    "outlined yellow": ("yellow", "black", None),
    "dark on a light band": ("black", None, "white"),
    "light on a dark band": ("white", None, "black"),
}
_WIDTH, _MARGIN = 720, 20
_BENGALI_RUN = re.compile("([\u0964\u0965\u0980-\u09ff\u200c\u200d]+)")
_UNDRAWABLE = re.compile("[^ -~\u0964\u0965\u0980-\u09ff\u200c\u200d]")


def drawable(caption: str) -> str:
    """Without emoji and whatever else the fonts lack."""
    return " ".join(_UNDRAWABLE.sub(" ", caption).split())


@cache
def _font(pattern: str, size: int) -> ImageFont.FreeTypeFont:
    path = subprocess.check_output(["fc-match", "--format=%{file}", pattern], text=True)
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.RAQM)


def draw_meme(caption: str, photograph: Image.Image, font: str, style: str, size: int = 34) -> Image.Image:
    def runs(text: str) -> list[tuple[str, ImageFont.FreeTypeFont]]:
        return [
            (run, _font(font if index % 2 else LATIN_FONT, size)) for index, run in enumerate(_BENGALI_RUN.split(text))
        ]

    def width(text: str) -> float:
        return sum(face.getlength(run) for run, face in runs(text))

    lines = [""]
    for word in caption.split():
        lines[-1:] = (
            [lines[-1], word]
            if width(f"{lines[-1]} {word}") > _WIDTH - 2 * _MARGIN
            else [f"{lines[-1]} {word}".strip()]
        )
    ink, outline, band = STYLES[style]
    pitch = round(1.55 * size)
    text_height = pitch * len(lines) + 2 * _MARGIN
    image = ImageOps.fit(photograph.convert("RGB"), (_WIDTH, text_height + 400))
    pen = ImageDraw.Draw(image)
    if band:
        pen.rectangle((0, 0, _WIDTH, text_height), band)
    for number, line in enumerate(lines):
        x = (_WIDTH - width(line)) / 2
        for run, face in runs(line):
            pen.text(
                (x, _MARGIN + size + number * pitch),
                run,
                ink,
                face,
                "ls",
                stroke_width=2 * bool(outline),
                stroke_fill=outline,
            )
            x += face.getlength(run)
    return image


def draw_memes(captions: Sequence[str], photographs: Sequence[bytes], folder: Path) -> Iterator[tuple[Path, str]]:
    """Each JPEG file, with its style. Fonts, styles and sizes are seeded."""
    for number, caption in enumerate(captions):
        chance = random.Random(number)
        font, style, path = chance.choice(BENGALI_FONTS), chance.choice(list(STYLES)), folder / f"{number}.jpg"
        with Image.open(io.BytesIO(chance.choice(photographs))) as photograph:
            draw_meme(caption, photograph, font, style, chance.randint(28, 44)).save(path, quality=85)
        yield path, style
