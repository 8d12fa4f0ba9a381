import io
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from postmood.examples import POSTS_FILE

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
EXAMPLES = POSTS_FILE.parent
CAPTION = "যখন পরীক্ষার আগের রাতে বিদ্যুৎ চলে যায় আর তুমি কিছুই পড়োনি"
SMALL = (
    "image_encoder=timm/resnet18.a1_in1k",
    "text_encoder=sentence-transformers/all-MiniLM-L6-v2",
    "text_layers=2",
    "lora_rank=2",
    "feature_width=32",
    "text_length=24",
    "epochs=8",
    "batch_size=8",
    "learning_rate=0.003",
)


def recipe_options(*layers):
    return [f"--recipe={layer}" for layer in layers]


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
