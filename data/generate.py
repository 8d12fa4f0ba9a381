"""Make the training posts that teach what MVSA cannot.

`drawn.csv` has texts drawn as screenshots, signs and memes, which mean what their words mean in any colours.
`paired.csv` has clear texts beside pictures that have nothing to do with them.
The photographs are MVSA's training images, so the output must stay out of the repository.
"""

import argparse
import colorsys
import csv
import random
import subprocess
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from postmood.research.datasets.examples import TRAIN, Example
from postmood.research.datasets.reading import read_dataset

FONTS = [f"{family}{weight}" for family in ("Noto Sans", "DejaVu Sans", "Noto Serif") for weight in ("", ":bold")]
NAMES = ["Sam Carter", "Priya N", "Jo", "Daily Notes", "Marco Ruiz", "lee", "Amina K", "Tom W", "Chris", "Nadia Rahman"]
FOOTERS = [
    "{0}:{1:02} PM · Mar {0}, 2025",
    "{0} Reposts {1} Likes",
    "Like Reply Share",
    "{1} comments",
    "Delivered",
    "{0}:{1:02}",
]
Colour = tuple[int, int, int]
chance = random.Random(0)


@cache
def font_file(pattern: str) -> str:
    return subprocess.check_output(["fc-match", "--format=%{file}", pattern], text=True)


def colour(*, dark: bool) -> Colour:
    """Half are greys, as most screens are."""
    lightness = chance.uniform(0, 0.35) if dark else chance.uniform(0.65, 1)
    if chance.random() < 0.5:
        grey = round(255 * (lightness / 3 if dark else 1 - (1 - lightness) / 4))
        return grey, grey, grey
    red, green, blue = (round(255 * part) for part in colorsys.hls_to_rgb(chance.random(), lightness, chance.random()))
    return red, green, blue


def drawn(text: str, photograph: Path) -> tuple[Image.Image, str]:
    """The picture, and all the words in it."""
    kind = chance.choice(["screenshot", "screenshot", "screenshot", "card", "card", "sign", "meme"])
    is_dark, size = chance.random() < 0.5, chance.randint(22, 44)
    paper, ink = colour(dark=is_dark), colour(dark=not is_dark)
    font = ImageFont.truetype(font_file(chance.choice(FONTS)), size)
    if kind != "screenshot" and chance.random() < 0.4:
        text = text.upper()
    words = textwrap.fill(text, chance.randint(26, 46) if kind == "screenshot" else chance.randint(14, 30))
    if kind == "screenshot":
        name = chance.choice(NAMES)
        handle = chance.choice(["\n@", " @"]) + name.lower().replace(" ", "_") + chance.choice(["", " · 2h"])
        footer = chance.choice(FOOTERS).format(chance.randint(1, 12), chance.randint(0, 59))
        words = "\n\n".join([name + handle] * (chance.random() < 0.8) + [words] + [footer] * (chance.random() < 0.7))
    _, _, width, height = map(round, ImageDraw.Draw(Image.new("1", (1, 1))).multiline_textbbox((0, 0), words, font))
    across, down = round(size * chance.uniform(1, 4)) + 2 * size, round(size * chance.uniform(1.5, 8))
    image = Image.new("RGB", (width + 2 * across, height + 2 * down), paper)
    if kind in ("sign", "meme"):
        image = ImageOps.fit(Image.open(photograph).convert("RGB"), (image.width, image.height + 8 * size))
    pen = ImageDraw.Draw(image)
    if kind == "sign":
        pen.rectangle((across - size, down - size, across + width + size, down + height + size), paper)
    if kind == "screenshot":
        pen.ellipse((across - 2.4 * size, down, across - 0.4 * size, down + 2 * size), colour(dark=not is_dark))
    style = {"fill": "white", "stroke_width": 2, "stroke_fill": "black"} if kind == "meme" else {"fill": ink}
    pen.multiline_text((across, down), words, font=font, align="left" if kind == "screenshot" else "center", **style)
    return image, words.replace("\n\n", "\n")


def blank() -> Image.Image:
    """One colour, a gradient between two, or grain."""
    first, second = (colour(dark=chance.random() < 0.5) for _ in range(2))
    shading = [Image.new("L", (256, 256)), Image.linear_gradient("L"), Image.effect_noise((256, 256), 30)]
    return ImageOps.colorize(chance.choices(shading, [3, 1, 1])[0], first, second)


def drawn_posts(
    texts: Sequence[Example], plain: Sequence[Path], blanks: Sequence[Path], folder: Path
) -> Iterator[dict[str, object]]:
    for number, example in enumerate(texts):
        image, words = drawn(example.post.text, chance.choice(plain))
        image.save(folder / f"drawn-{number}.jpg", quality=chance.randint(60, 95))
        yield {"image": f"drawn-{number}.jpg", "ocr_text": words, "label": example.label}
    yield from ({"image": path.name, "label": "neutral"} for path in blanks)


def paired_posts(
    texts: Sequence[Example], plain: Sequence[Path], blanks: Sequence[Path], photographs: Sequence[Path]
) -> Iterator[dict[str, object]]:
    """Feelings in words outweigh any picture. A neutral text gets only pictures that would leave it neutral."""
    for example in texts:
        is_any = example.label != "neutral" and chance.random() < 0.6
        pictures = photographs if is_any else blanks if chance.random() < 0.15 else plain
        yield {"image": chance.choice(pictures), "text": example.post.text, "label": example.label}


def write(path: Path, rows: Iterator[dict[str, object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["image", "text", "ocr_text", "label"])
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mvsa", type=Path, help="the folder of MVSA-Single, with its split")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    arguments = parser.parse_args()
    output = arguments.output.resolve()
    output.mkdir(parents=True, exist_ok=True)
    everyday = read_dataset(Path(__file__).with_name("everyday")).part(TRAIN)
    mvsa = read_dataset(arguments.mvsa).part(TRAIN)
    photographs = [example.post.image for example in mvsa]
    plain = [example.post.image for example in mvsa if example.image_label == "neutral"]
    blanks = [output / f"blank-{number}.png" for number in range(60)]
    for path in blanks:
        blank().save(path)
    drawable = [example for example in everyday if example.post.text.isascii() and len(example.post.text) > 12]
    write(output / "drawn.csv", drawn_posts(chance.sample(drawable, 600), plain, blanks, output))
    write(output / "paired.csv", paired_posts(chance.sample(everyday, 2000), plain, blanks, photographs))
