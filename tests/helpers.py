import io
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from postmood.examples import POSTS_FILE

ROOT = Path(__file__).parents[1]
EXAMPLES = POSTS_FILE.parent


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def picture(size, lines, font_size=32, ink="black", paper="white", mode="RGB"):
    """`lines` maps (x, y) to text."""
    image = Image.new(mode, size, paper)
    for position, text in lines.items():
        ImageDraw.Draw(image).text(position, text, ink, ImageFont.load_default(font_size))
    return image


def postmood(*arguments, **options):
    command = [sys.executable, "-m", "postmood", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def largest_difference(first, second):
    """In any probability, over two lists of results."""
    return max(
        abs(probability - other.probabilities[label])
        for one, other in zip(first, second, strict=True)
        for label, probability in one.probabilities.items()
    )
