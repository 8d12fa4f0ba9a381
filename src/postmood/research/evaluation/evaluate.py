"""The scores of what `predict` answers for labelled posts, whole and in slices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from postmood.backends.base import Target
from postmood.core.checkpoint import Checkpoint, Manifest
from postmood.core.errors import PostmoodError
from postmood.core.posts import ByLabel, Failure, Result
from postmood.inference.engine import Engine
from postmood.research.datasets.copies import fingerprints
from postmood.research.datasets.examples import TEST, VALIDATION, Dataset, Example
from postmood.research.evaluation.answers import Answer, answers_of
from postmood.research.evaluation.metrics import Predictions

ALL = "all"
_WORST_MISTAKES = 12


@dataclass(frozen=True)
class Evaluation:
    models: list[Manifest]
    subject: str
    notes: list[str]
    answers: list[Answer]
    slices: dict[str, Predictions]
    """The first is every post, in the order of `answers`."""

    @property
    def model_names(self) -> str:
        return " and ".join(model.name for model in self.models)

    @property
    def title(self) -> str:
        return f"{self.model_names} on {self.subject}"

    @property
    def overall(self) -> Predictions:
        return self.slices[ALL]

    @property
    def refused(self) -> list[Failure]:
        return [answer.outcome for answer in self.answers if isinstance(answer.outcome, Failure)]

    def worst_mistakes(self) -> list[tuple[Example, Result]]:
        """The wrong answers that gave the true label the least probability."""
        wrong = [
            (one.example, one.result) for one in self.answers if one.result and one.result.label != one.example.label
        ]
        return sorted(wrong, key=lambda pair: pair[1].probabilities[pair[0].label])[:_WORST_MISTAKES]

    def scores(self) -> dict[str, dict[str, Any]]:
        return {name: one.scores() | {"intervals": one.intervals()} for name, one in self.slices.items()}

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model_names,
            "data": self.subject,
            "notes": self.notes,
            "refused": [failure.to_dict() for failure in self.refused],
            "labels": self.overall.labels,
            "confusion": self.overall.confusion().tolist(),
            "scores": self.scores(),
            "worst_mistakes": [
                {"true_label": example.label, "text": example.post.text} | result.to_dict()
                for example, result in self.worst_mistakes()
            ],
        }


def evaluate(
    checkpoints: Sequence[Checkpoint], target: Target, dataset: Dataset, split: str | None = None
) -> Evaluation:
    target.check_available()
    models = [checkpoint.manifest for checkpoint in checkpoints]
    labels, seen = models[0].labels, {one for checkpoint in checkpoints for one in checkpoint.seen()}
    if any(set(model.labels) != set(labels) for model in models):
        raise PostmoodError("models that are evaluated together need the same labels")
    examples, split, notes = _chosen(dataset.spelled_as(labels), split, seen)
    replace(dataset, examples=examples).check_labels(labels)
    answers = answers_of(Engine.local(checkpoints, target).load(), examples)
    known = [_known_parts(example, seen) for example in examples]
    notes += _training_note(sum(map(_is_known, known)), len(examples)) + _refusal_note(answers)
    pairs = [(one.example.label, one.result.probabilities if one.result else None) for one in answers]
    overall = _predictions(labels, pairs)
    slices = {ALL: overall}
    for name, belongs in ({"not_in_training": [not any(one) for one in known]} | _memberships(answers)).items():
        if 0 < sum(belongs) < len(answers):
            slices[name] = overall.where(np.array(belongs))
    slices |= _modalities_alone(labels, answers)
    for source in dict.fromkeys(example.source for example in examples if example.source):
        slices[f"source:{source}"] = overall.where(np.array([example.source == source for example in examples]))
    return Evaluation(models, f"{dataset.name}, {split} posts", notes, answers, slices)


def _known_parts(example: Example, seen: set[int]) -> list[bool]:
    """For the post's text and its image, whether the model was trained or validated on it."""
    return [fingerprint in seen for fingerprint in fingerprints(example.post)]


def _is_known(parts: list[bool]) -> bool:
    return bool(parts) and all(parts)


def _chosen(dataset: Dataset, split: str | None, seen: set[int]) -> tuple[list[Example], str, list[str]]:
    """Held-out posts, unless others are asked for."""
    if split is None and dataset.part(None):
        new = [example for example in dataset.examples if not _is_known(_known_parts(example, seen))]
        left_out = len(dataset.examples) - len(new)
        if not new or not left_out:
            return dataset.examples, ALL, []
        return new, "held-out", [f"Left out: {_posts(left_out)} that the model was trained or validated on."]
    split = split or (TEST if dataset.part(TEST) else VALIDATION)
    examples = dataset.examples if split == ALL else dataset.part(split)
    if not examples:
        raise PostmoodError(f"{dataset.name} has no {split} posts; choose others with --on")
    return examples, split, []


def _training_note(known: int, total: int) -> list[str]:
    share = "all" if known == total else f"{known:,}"
    note = f"The model was trained or validated on {share} of these posts, so these scores overstate it."
    return [note] if known else []


def _refusal_note(answers: list[Answer]) -> list[str]:
    failures = [answer.outcome for answer in answers if isinstance(answer.outcome, Failure)]
    if not failures:
        return []
    first = f"The first is post {failures[0].id}: {failures[0].error}"
    if len(failures) == len(answers):
        raise PostmoodError(f"no post could be scored. {first}")
    return [f"Counted as wrong: {_posts(len(failures))} that predict gives no answer for. {first}."]


def _posts(count: int) -> str:
    return f"{count:,} post{'' if count == 1 else 's'}"


def _memberships(answers: list[Answer]) -> dict[str, list[bool]]:
    has_ocr_text = [answer.result and bool(answer.result.ocr_text) for answer in answers]
    by_ocr_text = {
        "with_ocr_text": [has is True for has in has_ocr_text],
        "without_ocr_text": [has is False for has in has_ocr_text],
    }
    return {
        "answered": [answer.result is not None for answer in answers],
        **(by_ocr_text if any(has_ocr_text) else {}),
        "with_discrepancy": [answer.example.is_discrepant is True for answer in answers],
        "without_discrepancy": [answer.example.is_discrepant is False for answer in answers],
    }


def _modalities_alone(labels: list[str], answers: list[Answer]) -> dict[str, Predictions]:
    """A modality is scored against its own label, wherever it has one and the result gives its verdict."""
    answered = [(answer.example, answer.result) for answer in answers if answer.result]
    verdicts = {
        "text_alone": [(example.text_label, result.text_alone) for example, result in answered],
        "image_alone": [(example.image_label, result.image_alone) for example, result in answered],
    }
    scored = {name: [(label, one) for label, one in pairs if label and one] for name, pairs in verdicts.items()}
    return {name: _predictions(labels, pairs) for name, pairs in scored.items() if pairs}


def _predictions(labels: list[str], pairs: Sequence[tuple[str, ByLabel | None]]) -> Predictions:
    """Each pair is a true label and the probabilities that were answered, if any were."""
    rows = [[answered[label] if answered else 0.0 for label in labels] for _, answered in pairs]
    return Predictions.of(labels, [truth for truth, _ in pairs], np.array(rows))
