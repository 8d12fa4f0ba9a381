"""An exported model's scores on labelled posts, whole and in slices."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from postmood.bundles import checkpoint_bundle
from postmood.checkpoint import Checkpoint, Manifest
from postmood.classifier import Classifier
from postmood.datasets.copies import fingerprints
from postmood.datasets.examples import TEST, VALIDATION, Dataset, Example
from postmood.datasets.samples import Sample, View, read_samples
from postmood.errors import PostmoodError
from postmood.evaluation.metrics import Predictions
from postmood.parallel import ordered_map, usable_cores
from postmood.posts import Failure, Result
from postmood.stages import Array
from postmood.targets import Target

ALL = "all"


@dataclass(frozen=True)
class Evaluation:
    model: Manifest
    subject: str
    notes: list[str]
    unreadable: list[Failure]
    slices: dict[str, Predictions]
    """The first is every post."""
    representations: Array

    @property
    def overall(self) -> Predictions:
        return self.slices[ALL]

    def scores(self) -> dict[str, dict[str, Any]]:
        return {name: one.scores() | {"intervals": one.intervals()} for name, one in self.slices.items()}

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.name,
            "data": self.subject,
            "notes": self.notes,
            "unreadable": [failure.to_dict() for failure in self.unreadable],
            "labels": self.model.labels,
            "confusion": self.overall.confusion().tolist(),
            "scores": self.scores(),
        }


def evaluate(checkpoint: Checkpoint, target: Target, dataset: Dataset, split: str | None = None) -> Evaluation:
    target.check_available()
    manifest, seen = checkpoint.manifest, checkpoint.seen()
    examples, split, notes = _chosen(dataset.spelled_as(manifest.labels), split, seen)
    replace(dataset, examples=examples).check_labels(manifest.labels)
    samples, unreadable = read_samples(examples, manifest)
    bundle = checkpoint_bundle(checkpoint, target)
    classifier = Classifier(bundle, target.stages_in(bundle), target.shapes)
    overall, representations = _predict(classifier, manifest, samples, View.POST)
    slices = {ALL: overall}
    for name, belongs in _memberships(samples, seen).items():
        if 0 < sum(belongs) < len(samples):
            slices[name] = overall.where(np.array(belongs))
    for view, has_own_label in ((View.TEXT, "text_label"), (View.IMAGE, "image_label")):
        alone = [sample for sample in samples if view in sample.views and getattr(sample.example, has_own_label)]
        if alone and manifest.image_encoder and manifest.reads_text:
            slices[view.value] = _predict(classifier, manifest, alone, view)[0]
    return Evaluation(manifest, f"{dataset.name}, {split} posts", notes, unreadable, slices, representations)


def _chosen(dataset: Dataset, split: str | None, seen: set[int]) -> tuple[list[Example], str, list[str]]:
    """Held-out posts, unless others are asked for."""
    if split is None and dataset.part(None):
        examples = dataset.examples
        new = [one for one in examples if not ((prints := fingerprints(one.post)) and seen.issuperset(prints))]
        if not new:
            return examples, ALL, ["The model was trained on all of these posts, so these scores overstate it."]
        if len(new) == len(examples):
            return examples, ALL, []
        return new, "held-out", [f"{len(examples) - len(new)} posts that the model was trained on are left out."]
    split = split or (TEST if dataset.part(TEST) else VALIDATION)
    examples = dataset.examples if split == ALL else dataset.part(split)
    if not examples:
        raise PostmoodError(f"{dataset.name} has no {split} posts; choose others with --on")
    return examples, split, []


def _memberships(samples: list[Sample], seen: set[int]) -> dict[str, list[bool]]:
    return {
        "not_in_training": [seen.isdisjoint(fingerprints(sample.example.post)) for sample in samples],
        "with_ocr_text": [bool(sample.post.ocr_text) for sample in samples],
        "without_ocr_text": [not sample.post.ocr_text for sample in samples],
        "with_discrepancy": [sample.example.is_discrepant is True for sample in samples],
        "without_discrepancy": [sample.example.is_discrepant is False for sample in samples],
    }


def _predict(classifier: Classifier, model: Manifest, samples: list[Sample], view: View) -> tuple[Predictions, Array]:
    def judge(sample: Sample) -> tuple[list[float], Array | None]:
        post = sample.shown(view)
        if post.pixels is not None and sample.pixels_file:
            post = replace(post, pixels=np.load(sample.pixels_file))
        [(result, representation)] = classifier.classify_and_represent([post])
        assert isinstance(result, Result)  # those that the model cannot judge were left out as unreadable
        return list(result.probabilities.values()), representation

    answers = tqdm(ordered_map(judge, samples, usable_cores()), f"Scoring ({view.value})", len(samples), disable=None)
    probabilities, representations = map(np.array, zip(*answers, strict=True))
    return Predictions.of(model.labels, [sample.label(view) for sample in samples], probabilities), representations
