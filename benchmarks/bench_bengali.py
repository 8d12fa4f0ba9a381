"""MemoSen's captions as given text and as synthetic memes."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.bench_ocr import error_rate, without_text
from benchmarks.synthetic_memes import SCRIPTS, draw_memes
from loadtest.workload import load_posts
from postmood import Pipeline, Post, Result
from postmood.core.posts import Outcome
from postmood.research.datasets.examples import SENTIMENTS, SPLITS, TEST, Example
from postmood.research.datasets.reading import read_dataset
from postmood.research.evaluation.metrics import Predictions
from postmood.research.evaluation.text_tables import markdown, score_table

_UNDRAWABLE = re.compile("[^ -~\u0964\u0965\u0980-\u09ff\u200c\u200d]")


def scores(examples: Sequence[Example], outcomes: Sequence[Outcome]) -> dict:
    """A post that fails counts as wrong."""
    rows = [
        [
            outcome.probabilities[label] if isinstance(outcome, Result) else label != example.label
            for label in SENTIMENTS
        ]
        for example, outcome in zip(examples, outcomes, strict=True)
    ]
    return Predictions.of(SENTIMENTS, [example.label for example in examples], np.array(rows, float)).scores()


def drawable(caption: str) -> str:
    """Without emoji and whatever else the fonts lack."""
    return " ".join(_UNDRAWABLE.sub(" ", caption).split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memosen", type=Path)
    parser.add_argument("english", type=Path, help="an MVSA folder; its images without text are the photographs")
    parser.add_argument("--on", choices=SPLITS, default=TEST)
    arguments = parser.parse_args()
    examples, bengali = read_dataset(arguments.memosen).part(arguments.on), Pipeline("bengali")
    photographs = without_text(load_posts(arguments.english))
    captions = [Post(ocr_text=example.post.ocr_text) for example in examples]
    table = {"caption": scores(examples, list(bengali.predict_many(captions)))}
    drawn = [drawable(caption.ocr_text or "") for caption in captions]
    images, styles = zip(*draw_memes(drawn, SCRIPTS["Bengali"]["fonts"], photographs), strict=True)
    outcomes = list(bengali.predict_many(Post(image=image) for image in images))
    read = [outcome.ocr_text if isinstance(outcome, Result) else "" for outcome in outcomes]
    table["picture"] = scores(examples, outcomes)
    print(markdown(score_table(table, SENTIMENTS)))
    pairs = list(zip(drawn, read, strict=True))
    print(f"Character error rate: {error_rate(pairs)}")
    for style in sorted(set(styles)):
        print(f"  {style}: {error_rate([pair for pair, own in zip(pairs, styles, strict=True) if own == style])}")


if __name__ == "__main__":
    main()
