"""Whether a model's labels hold up in everyday use: in screenshots, beside photographs and in long texts.

The texts are the validation posts of `data/everyday`. No training screenshot has this layout or font.
"""

import argparse
import random
import textwrap
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from postmood import Pipeline, Post
from postmood.research.datasets.examples import VALIDATION
from postmood.research.datasets.reading import read_dataset

EVERYDAY = Path(__file__).parents[1] / "data" / "everyday"
# The background, the text, and the lesser text.
THEMES = {"light": ("#ffffff", "#0f1419", "#536471"), "dark": ("#15202b", "#f7f9f9", "#8b98a5")}


def screenshot(text: str, theme: str) -> Image.Image:
    paper, ink, faint = THEMES[theme]
    lines = textwrap.wrap(text, 44)
    image = Image.new("RGB", (720, 210 + 40 * len(lines)), paper)
    pen = ImageDraw.Draw(image)
    pen.ellipse((24, 24, 88, 88), "#1d9bf0")
    pen.text((104, 26), "Alex Morgan", ink, ImageFont.load_default(24))
    pen.text((104, 58), "@alexm", faint, ImageFont.load_default(22))
    pen.multiline_text((24, 112), "\n".join(lines), ink, ImageFont.load_default(30), spacing=10)
    pen.text((24, image.height - 60), "10:42 AM - 14 Jun 2026", faint, ImageFont.load_default(20))
    return image


def measure(model: str, mvsa: Path, count: int) -> dict[str, str]:
    chance, examples = random.Random(0), read_dataset(EVERYDAY).part(VALIDATION)
    photographs = read_dataset(mvsa).part(VALIDATION)
    plain = [one.post.image for one in photographs if one.image_label == "neutral"]
    with Pipeline(model) as pipeline:

        def share(posts: Sequence[Post], labels: Sequence[str]) -> str:
            right = sum(one.label == label for one, label in zip(pipeline.predict_many(posts), labels, strict=True))
            return f"{right / len(posts):.1%} of {len(posts)}"

        results = pipeline.predict_many(one.post for one in examples)
        own = {one.post.text: result.label for one, result in zip(examples, results, strict=True)}
        # A text counts as clear if the model gets it right with nothing beside it.
        clear = [one.post.text for one in examples if own[one.post.text] == one.label]
        facts = [text for text in clear if own[text] == "neutral" and text.isascii()]
        polar = chance.sample([text for text in clear if own[text] != "neutral"], count)
        neutral = chance.sample([text for text in clear if own[text] == "neutral"], count // 2)
        drawn = chance.sample([text for text in own if text.isascii()], count)
        cases = {
            **{f"in a {theme} screenshot": {t: Post(image=screenshot(t, theme)) for t in drawn} for theme in THEMES},
            "feeling, beside a neutral photo": {t: Post(text=t, image=chance.choice(plain)) for t in polar},
            "neutral, beside a neutral photo": {t: Post(text=t, image=chance.choice(plain)) for t in neutral},
            "feeling, beside any photo": {t: Post(text=t, image=chance.choice(photographs).post.image) for t in polar},
            "after 25 neutral sentences": {
                t: Post(text=" ".join([*(f"{fact.rstrip('.?')}." for fact in chance.sample(facts, 25)), t]))
                for t in (polar + neutral)[::4]
            },
        }
        kept = {name: share(list(posts.values()), [own[text] for text in posts]) for name, posts in cases.items()}
    return {"right": f"{len(clear) / len(examples):.1%} of {len(examples)}"} | kept


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "mvsa", type=Path, help="the folder of MVSA-Single, whose validation images are the photographs"
    )
    parser.add_argument("--model", default="base")
    parser.add_argument("--texts", type=int, default=100, help="for each case")
    arguments = parser.parse_args()
    for case, figure in measure(arguments.model, arguments.mvsa, arguments.texts).items():
        print(f"{case}: {figure}")
