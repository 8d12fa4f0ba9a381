"""An exported model's scores on labelled posts, whole and in slices."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from tqdm import tqdm

from postmood.backends.targets import Target
from postmood.core.checkpoint import Checkpoint, Manifest
from postmood.core.errors import PostmoodError
from postmood.core.parallel import ordered_map, usable_cores
from postmood.core.posts import Failure, Outcome, Result
from postmood.core.stages import Array
from postmood.export.bundles import checkpoint_bundle
from postmood.inference.classifier import Classifier
from postmood.preprocess.prepare import View
from postmood.research.datasets.copies import fingerprints
from postmood.research.datasets.examples import TEST, VALIDATION, Dataset, Example
from postmood.research.datasets.samples import Sample, read_samples
from postmood.research.evaluation.metrics import Predictions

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
    views, representations = _predict(classifier, manifest, samples)
    overall = views.pop(View.POST)
    if foreign := sum(not manifest.reads_script(sample.post.script) for sample in samples):
        notes.append(
            f"{foreign} posts are in a script that the model does not read. They are scored here; predict refuses them."
        )
    slices = {ALL: overall}
    for name, belongs in _memberships(samples, seen, manifest).items():
        if 0 < sum(belongs) < len(samples):
            slices[name] = overall.where(np.array(belongs))
    slices |= {view.value: predictions for view, predictions in views.items()}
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


def _memberships(samples: list[Sample], seen: set[int], model: Manifest) -> dict[str, list[bool]]:
    return {
        "not_in_training": [seen.isdisjoint(fingerprints(sample.example.post)) for sample in samples],
        "in_a_script_that_it_reads": [model.reads_script(sample.post.script) for sample in samples],
        "with_ocr_text": [bool(sample.post.ocr_text) for sample in samples],
        "without_ocr_text": [not sample.post.ocr_text for sample in samples],
        "with_discrepancy": [sample.example.is_discrepant is True for sample in samples],
        "without_discrepancy": [sample.example.is_discrepant is False for sample in samples],
    }


def _scored_views(sample: Sample, model: Manifest) -> list[View]:
    """A modality is scored alone where it has its own label, and the model reads both."""
    own_labels = {View.TEXT: sample.example.text_label, View.IMAGE: sample.example.image_label}
    alone = [view for view, label in own_labels.items() if label and sample.seen(view, model)]
    return [View.POST, *alone] if model.image_encoder and model.reads_text else [View.POST]


def _predict(classifier: Classifier, model: Manifest, samples: list[Sample]) -> tuple[dict[View, Predictions], Array]:
    """Also each whole post's representation."""

    def judge(sample: Sample) -> dict[View, tuple[Outcome, Array | None]]:
        if sample.pixels_file:
            sample = replace(sample, post=replace(sample.post, pixels=np.load(sample.pixels_file)))
        views = _scored_views(sample, model)
        return dict(zip(views, classifier.classify([sample.post.shown(view) for view in views]), strict=True))

    answers = list(tqdm(ordered_map(judge, samples, usable_cores()), "Scoring", len(samples), disable=None))
    predictions = {}
    for view in View:
        results = [(sample, answer[view][0]) for sample, answer in zip(samples, answers, strict=True) if view in answer]
        if results:  # none is a failure: those that the model cannot judge were left out as unreadable
            probabilities = np.array([list(cast(Result, result).probabilities.values()) for _, result in results])
            predictions[view] = Predictions.of(model.labels, [one.label(view) for one, _ in results], probabilities)
    return predictions, np.array([answer[View.POST][1] for answer in answers])
