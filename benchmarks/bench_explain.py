"""Explanations: whether they point at what moves the model, and how they compare with the `lime` package's."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from itertools import combinations
from pathlib import Path
from statistics import mean

import numpy as np
from lime.lime_image import LimeImageExplainer
from lime.lime_text import LimeTextExplainer
from scipy.stats import spearmanr

from benchmarks.stock_stack import eager_classifier
from loadtest.workload import in_memory, timed_calls
from postmood import Explanation, Pipeline, Post
from postmood.core.parallel import chunked, ordered_map, usable_cores
from postmood.core.stages import Array
from postmood.explanation.lime_weights import parts_of, probabilities_of, probabilities_with
from postmood.explanation.regions import Regions
from postmood.explanation.result import DEFAULT_SAMPLES
from postmood.explanation.words import Words
from postmood.inference.classifier import Classifier
from postmood.preprocess.prepare import PreparedPost, prepare
from postmood.research.evaluation.text_tables import Table

_POSTS, _TIMED_SAMPLES, _EAGER_BATCH = 20, 64, 16
_FEWEST_PARTS, _RANDOM_DRAWS = 5, 10


def _prepared(post: Post, pipeline: Pipeline, ocr_text: str) -> tuple[PreparedPost, Classifier]:
    prepared = prepare(post.image_bytes(), (post.text or "").encode(), ocr_text.encode())
    return prepared, pipeline.engine.classifier_for(prepared)


def _packages_weights(
    parts: Regions | Words, score: Callable[[Sequence], Array], label: int, samples: int, seed: int
) -> list[float]:
    """For our regions or words, in our order. `score` takes images or texts."""
    settings = {"labels": [label], "num_samples": samples, "num_features": len(parts)}
    if isinstance(parts, Regions):
        explainer = LimeImageExplainer(feature_selection="none", random_state=seed)
        settings |= {"top_labels": None, "batch_size": _EAGER_BATCH, "segmentation_fn": lambda _: parts.numbers}
        with redirect_stderr(StringIO()):  # its progress bar
            weights = explainer.explain_instance(parts.pixels, score, **settings).local_exp[label]
        return [weight for _, weight in sorted(weights)]
    words = [word.text for word in parts.weighted([{}] * len(parts))]
    explainer = LimeTextExplainer(split_expression=lambda _: words, feature_selection="none", random_state=seed)
    by_word = dict(explainer.explain_instance(parts.only(np.ones(len(parts), bool)), score, **settings).as_list(label))
    return [by_word[word] for word in dict.fromkeys(words)]


def speed(posts: list[Post], arguments: Namespace, scratch: Path) -> Table:
    model, loaded = arguments.models[0], in_memory(posts[: min(_POSTS, arguments.limit)])
    pipeline, eager = Pipeline(model), eager_classifier(model, usable_cores())

    def with_the_package(post: Post, ocr_text: str) -> None:
        prepared, classifier = _prepared(post, pipeline, ocr_text)
        fixed = {"image": prepared.pixels, "ocr": ocr_text, "text": prepared.text}

        def score(slot: str, variants: Sequence) -> Array:
            rows = (tuple((fixed | {slot: variant}).values()) for variant in variants)
            return np.concatenate([eager(batch) for batch in chunked(rows, _EAGER_BATCH)])

        for slot, parts in parts_of(prepared, classifier).items():
            _packages_weights(parts, partial(score, slot), 0, _TIMED_SAMPLES, 0)

    ours, theirs = [], []
    for post in loaded:  # in turns, since a shared machine's speed drifts
        [found], seconds = timed_calls(
            lambda one: pipeline.explain(one.image, one.text, samples=_TIMED_SAMPLES), [post]
        )
        ours += seconds
        theirs += timed_calls(partial(with_the_package, post), [found.result.ocr_text])[1]
    return [
        [f"{_TIMED_SAMPLES} samples", "seconds a post", "ratio"],
        ["lime over eager PyTorch, without OCR", f"{mean(theirs):.2f}", ""],
        ["postmood, with OCR", f"{mean(ours):.2f}", f"{mean(theirs) / mean(ours):.1f}"],
    ]


def _our_weights(explanation: Explanation, slot: str) -> list[float]:
    label = explanation.result.label
    if slot == "image":
        return [region.weights[label] for region in explanation.regions]
    words = explanation.words if slot == "text" else explanation.ocr_words
    return list({word.text: word.weights[label] for word in words}.values())


def _measures(post: Post, pipeline: Pipeline, slot: str, explanation: Explanation) -> list[float] | None:
    """The fall in probability without the top fifth and a random one; our agreement with lime, and its own."""
    prepared, classifier = _prepared(post, pipeline, explanation.result.ocr_text)
    parts = parts_of(prepared, classifier).get(slot)
    if parts is None or len(parts) < _FEWEST_PARTS or explanation.notes:  # A long text is weighed only in part.
        return None
    [whole] = classifier.encode([prepared.seen_by(classifier.manifest)])
    label, ours = classifier.manifest.labels.index(explanation.result.label), _our_weights(explanation, slot)
    chance = np.random.default_rng(0)
    orders = [np.argsort(ours)[::-1], *(chance.permutation(len(parts)) for _ in range(_RANDOM_DRAWS))]
    subsets = [order.argsort() >= round(len(parts) / 5) for order in orders]
    left = np.array(probabilities_with(classifier, whole, slot, parts, subsets))[:, label]
    top, *others = explanation.result.probabilities[explanation.result.label] - left

    def score(variants: Sequence) -> Array:
        return np.array(probabilities_of(classifier, whole, slot, list(variants)))

    seeds = [_packages_weights(parts, score, label, DEFAULT_SAMPLES, seed) for seed in (0, 1)]
    *with_ours, between = (spearmanr(*pair).statistic for pair in combinations([ours, *seeds], 2))
    return [top, mean(others), np.mean(np.abs(others)), mean(with_ours), between]


def faithfulness(posts: list[Post], arguments: Namespace, scratch: Path) -> Table:
    pipeline, measured = Pipeline(arguments.models[0], workers=1), defaultdict(list)

    def measure(post: Post) -> dict[str, list[float] | None]:
        explanation = pipeline.explain(post.image, post.text)
        return {slot: _measures(post, pipeline, slot, explanation) for slot in ("image", "text", "ocr")}

    for by_slot in ordered_map(measure, in_memory(posts[: min(_POSTS, arguments.limit)]), usable_cores()):
        for slot, figures in by_slot.items():
            measured[slot] += [figures] if figures else []
    header = ["fall without the top fifth", "a random fifth", "either way", "ours with lime", "lime with itself"]
    return [["", "posts", *header]] + [
        [slot, len(rows), *(f"{figure:.3f}" for figure in np.mean(rows, 0))] for slot, rows in measured.items() if rows
    ]
