"""OCR's accuracy and processor time: on memes all four ways up, on posts against paddleocr, and in other scripts."""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks import stock_stack
from benchmarks.synthetic_memes import SCRIPTS, draw_memes
from benchmarks.word_f1 import word_f1
from loadtest.workload import load_posts, write_posts
from postmood import Post
from postmood.backends.targets import CPU
from postmood.core.ocr_settings import OCR_SETTINGS, STANDARD
from postmood.core.stages import Array
from postmood.inference.engine import Engine
from postmood.inference.ocr.reader import Reading
from postmood.preprocess.images import decode_image
from postmood.preprocess.text import clean_text
from postmood.research.datasets.examples import TRAIN
from postmood.research.datasets.reading import read_dataset
from postmood.research.evaluation.text_tables import Table, markdown

# The settings were chosen on the first items of each sample, so figures come from those that follow.
_TUNING_POSTS, _TUNING_MEMES, _TUNING_CAPTIONS = 150, 40, 12
_PHOTOGRAPHS = 20
_reader = cache(lambda setting: Engine.local_ocr(setting, CPU))


def read(images: Sequence[Array], setting: str = STANDARD) -> tuple[list[Reading], str]:
    """The readings, and the mean processor time of one."""
    reader, start = _reader(setting), time.process_time()
    readings = [reader.read([pixels])[0] for pixels in images]
    return readings, f"{1000 * (time.process_time() - start) / len(images):.0f} ms"


def score(images: Sequence[Array], truths: Sequence[str], setting: str = STANDARD) -> list[object]:
    readings, cost = read(images, setting)
    return [f"{word_f1([one.text for one in readings], truths):.3f}", sum(bool(one.warnings) for one in readings), cost]


def error_rate(pairs: Sequence[tuple[str, str]]) -> str:
    """The character error rate over pairs of a true text and what was read."""
    cleaned = [(clean_text(truth), clean_text(text)) for truth, text in pairs]
    return f"{sum(Levenshtein.distance(*pair) for pair in cleaned) / sum(len(truth) for truth, _ in cleaned):.1%}"


def without_text(posts: Sequence[Post]) -> list[bytes]:
    """Some of the posts' images in which OCR reads nothing."""
    photographs = (post.image_bytes() for post in posts)
    blank = (content for content in photographs if not read([decode_image(content)])[0][0].text)
    return [content for _, content in zip(range(_PHOTOGRAPHS), blank, strict=False)]


def held_out_posts(arguments: argparse.Namespace) -> list[Post]:
    posts = sorted((one.post for one in read_dataset(arguments.mvsa).part(TRAIN)), key=lambda post: int(post.id))
    random.Random(0).shuffle(posts)
    return posts[_TUNING_POSTS:][: arguments.limit]


def memes(arguments: argparse.Namespace) -> Table:
    every = load_posts(arguments.memes)
    images, truths = [decode_image(meme.image_bytes()) for meme in every], [meme.text or "" for meme in every]
    return [["all memes", "word F1", "warnings", "time"]] + [[one, *score(images, truths, one)] for one in OCR_SETTINGS]


def turned(arguments: argparse.Namespace) -> Table:
    chosen = load_posts(arguments.memes)[_TUNING_MEMES:][: arguments.limit]
    images, truths = [decode_image(meme.image_bytes()) for meme in chosen], [meme.text or "" for meme in chosen]
    return [["turned anticlockwise", "word F1", "warnings", "time"]] + [
        [90 * turns, *score([np.ascontiguousarray(np.rot90(pixels, turns)) for pixels in images], truths)]
        for turns in range(4)
    ]


def posts(arguments: argparse.Namespace) -> Table:
    """The posts have no transcripts, so paddleocr's reading, at the image's full size, is the reference."""
    chosen = held_out_posts(arguments)
    known = json.loads(arguments.reference.read_bytes()) if arguments.reference.exists() else {}
    if new := [post for post in chosen if post.id not in known]:
        with tempfile.TemporaryDirectory() as scratch:
            file = write_posts(new, Path(scratch, "posts.jsonl"))
            texts = stock_stack.call(arguments.stock_python, stock_stack.readings, file, 1)
        known |= {post.id: text for post, text in zip(new, texts, strict=True)}
        arguments.reference.parent.mkdir(parents=True, exist_ok=True)
        arguments.reference.write_text(json.dumps(known))
    images, truths = [decode_image(post.image_bytes()) for post in chosen], [known[post.id] for post in chosen]
    return [["posts", "word F1", "warnings", "time"]] + [[one, *score(images, truths, one)] for one in OCR_SETTINGS]


def scripts(arguments: argparse.Namespace) -> Table:
    photographs = without_text(held_out_posts(arguments))
    table: list[list[object]] = [["script", "character error rate", "warnings", "time"]]
    for number, (script, known) in enumerate(SCRIPTS.items()):
        captions = known["captions"][_TUNING_CAPTIONS:] * 3
        drawn = draw_memes(captions, known["fonts"], photographs, seed=100 * number)
        readings, cost = read([decode_image(content) for content, _ in drawn])
        rate = error_rate([(caption, one.text) for caption, one in zip(captions, readings, strict=True)])
        table.append([script, rate, sum(bool(one.warnings) for one in readings), cost])
    return table


def main() -> None:
    parts = {part.__name__: part for part in (memes, turned, posts, scripts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--memes", type=Path, help="a posts file whose texts are its images' transcripts")
    parser.add_argument("--mvsa", type=Path, help="MVSA-Single, with its split")
    parser.add_argument("--limit", type=int, default=150, help="how many posts, or turned memes, to read")
    parser.add_argument("--stock-python", default=".venv-stock/bin/python", help="a Python that has paddleocr")
    parser.add_argument("--reference", type=Path, default=Path("build/paddleocr.json"), help="keeps what that read")
    arguments = parser.parse_args()
    for name in arguments.parts:
        print(markdown(parts[name](arguments)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
