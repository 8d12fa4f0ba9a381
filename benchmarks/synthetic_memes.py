"""Captions in any script, drawn with correct shaping as memes and as photographed signs."""

import io
import random
import re
import subprocess
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

SCRIPTS = tomllib.loads(Path(__file__).with_name("captions.toml").read_text("utf-8"))
LATIN_FONT = "Noto Sans:bold"
SIGN = "tilted sign"
# Ink, outline, and the band behind the text (None for the photograph itself).
STYLES = {
    "outlined": ("white", "black", None),
    "outlined yellow": ("yellow", "black", None),
    "dark on a light band": ("black", None, "white"),
    "light on a dark band": ("white", None, "black"),
    SIGN: ("ivory", None, "darkgreen"),
}
_WIDTH, _MARGIN = 720, 20
# The fonts of most other scripts have no Latin letters.
_OTHER_SCRIPT_RUN = re.compile("([^ -~]+(?: +[^ -~]+)*)")


@cache
def font_for(pattern: str, size: int) -> ImageFont.FreeTypeFont:
    path = subprocess.check_output(["fc-match", "--format=%{file}", pattern], text=True)
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.RAQM)


def draw_meme(caption: str, photograph: Image.Image, font: str, style: str, size: int = 34) -> Image.Image:
    def runs(text: str) -> list[tuple[str, ImageFont.FreeTypeFont]]:
        parts = enumerate(_OTHER_SCRIPT_RUN.split(text))
        step = -1 if unicodedata.bidirectional(caption[:1] or " ") in ("R", "AL") else 1
        return [(run, font_for(font if index % 2 else LATIN_FONT, size)) for index, run in parts][::step]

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
    layer = Image.new("RGBA", (_WIDTH, pitch * len(lines) + 2 * _MARGIN), band or (0, 0, 0, 0))
    pen = ImageDraw.Draw(layer)
    for number, line in enumerate(lines):
        x, y = (_WIDTH - width(line)) / 2, _MARGIN + size + number * pitch
        for run, face in runs(line):
            pen.text((x, y), run, ink, face, "ls", stroke_width=2 * bool(outline), stroke_fill=outline)
            x += face.getlength(run)
    image = ImageOps.fit(photograph.convert("RGB"), (_WIDTH, layer.height + 400))
    if style != SIGN:
        image.paste(layer, mask=layer)
        return image
    layer = ImageOps.contain(layer.rotate(7, Image.Resampling.BICUBIC, expand=True), (_WIDTH - 80, image.height))
    image.paste(layer, (40, 150), layer)
    return image.filter(ImageFilter.GaussianBlur(0.7))


def draw_memes(
    captions: Sequence[str], fonts: Sequence[str], photographs: Sequence[bytes], seed: int = 0
) -> Iterator[tuple[bytes, str]]:
    """Each JPEG file's content, with its style. Fonts, styles, photographs and sizes are seeded."""
    for number, caption in enumerate(captions, seed):
        chance, content = random.Random(number), io.BytesIO()
        font, style = chance.choice(fonts), chance.choice(list(STYLES))
        with Image.open(io.BytesIO(chance.choice(photographs))) as photograph:
            draw_meme(caption, photograph, font, style, chance.randint(28, 44)).save(content, "JPEG", quality=85)
        yield content.getvalue(), style
