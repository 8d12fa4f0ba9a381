"""MemoSen's captions as given text and as synthetic memes, and what the Bengali routing costs English posts."""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks.bengali_memes import draw_memes, drawable
from loadtest.workload import load_posts
from postmood import Pipeline, Post, Result
from postmood.core.posts import Outcome
from postmood.inference.engine import Engine
from postmood.inference.ocr.bengali import BengaliReader
from postmood.preprocess.text import clean_text
from postmood.research.datasets.examples import SENTIMENTS, SPLITS, TEST, Example
from postmood.research.datasets.reading import read_dataset
from postmood.research.evaluation.metrics import Predictions
from postmood.research.evaluation.text_tables import markdown, score_table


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


def error_rate(pairs: Sequence[tuple[str, str]]) -> str:
    cleaned = [(clean_text(truth), clean_text(read)) for truth, read in pairs]
    return f"{sum(Levenshtein.distance(*pair) for pair in cleaned) / sum(len(truth) for truth, _ in cleaned):.1%}"


def routing_share(pipeline: Pipeline, posts: list[Post]) -> tuple[float, list[Outcome]]:
    """Of the processor time, that in the Bengali check and the choice of model; timed inside, as it is so small."""
    spent = []

    def timed(method):
        def run(*arguments):
            start, result = time.thread_time(), method(*arguments)
            spent.append(time.thread_time() - start)
            return result

        return run

    with (
        patch.object(BengaliReader, "texts", timed(BengaliReader.texts)),
        patch.object(Engine, "classifier_for", timed(Engine.classifier_for)),
    ):
        start, outcomes = time.process_time(), list(pipeline.predict_many(posts))
        return sum(spent) / (time.process_time() - start), outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memosen", type=Path)
    parser.add_argument("english", type=Path, help="an MVSA folder; its images without text are the photographs")
    parser.add_argument("--on", choices=SPLITS, default=TEST)
    arguments = parser.parse_args()
    examples, routed, bengali = read_dataset(arguments.memosen).part(arguments.on), Pipeline(), Pipeline("bengali")
    english = load_posts(arguments.english)
    share, outcomes = routing_share(routed, english)
    print(f"English posts: routing takes {share:.2%} of the time; {Counter(one.model for one in outcomes)}", flush=True)
    photographs = [post.image_bytes() for post, one in zip(english, outcomes, strict=True) if not one.ocr_text]
    captions = [Post(ocr_text=example.post.ocr_text) for example in examples]
    table = {"caption, bengali": scores(examples, list(bengali.predict_many(captions)))}
    table["caption, routed"] = scores(examples, list(routed.predict_many(captions)))
    drawn = [drawable(caption.ocr_text or "") for caption in captions]
    with tempfile.TemporaryDirectory() as scratch:
        paths, styles = zip(*draw_memes(drawn, photographs, Path(scratch)), strict=True)
        outcomes = list(bengali.predict_many(Post(image=path) for path in paths))
        read = [outcome.ocr_text if isinstance(outcome, Result) else "" for outcome in outcomes]
        table["picture, bengali"] = scores(examples, outcomes)
        table["picture, routed"] = scores(
            examples,
            list(routed.predict_many(Post(image=path, ocr_text=text) for path, text in zip(paths, read, strict=True))),
        )
    print(markdown(score_table(table, SENTIMENTS)))
    pairs = list(zip(drawn, read, strict=True))
    print(f"Character error rate: {error_rate(pairs)}")
    for style in sorted(set(styles)):
        print(f"  {style}: {error_rate([pair for pair, own in zip(pairs, styles, strict=True) if own == style])}")


if __name__ == "__main__":
    main()
