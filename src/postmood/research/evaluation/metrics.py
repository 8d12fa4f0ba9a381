"""Scores of predicted probabilities against true labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from postmood.core.stages import Array

_CALIBRATION_BINS = 10
_RESAMPLES = 10_000


@dataclass(frozen=True)
class Predictions:
    labels: list[str]
    truth: Array
    """Indices into `labels`."""
    probabilities: Array
    """A post that got no answer has a row of zeros, and counts as a mistake."""

    @classmethod
    def of(cls, labels: list[str], truth: Sequence[str], probabilities: Array) -> Self:
        return cls(labels, np.array([labels.index(label) for label in truth], int), probabilities)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        truth, probabilities = [part.truth for part in parts], [part.probabilities for part in parts]
        return cls(parts[0].labels, np.concatenate(truth), np.concatenate(probabilities))

    def where(self, chosen: Array) -> Self:
        return type(self)(self.labels, self.truth[chosen], self.probabilities[chosen])

    @property
    def is_answered(self) -> Array:
        return self.probabilities.any(1)

    def counts(self) -> Array:
        """A row for each true label, a column for each predicted one, and a last column for no answer."""
        size = len(self.labels)
        predicted = np.where(self.is_answered, self.probabilities.argmax(1), size)
        return np.bincount(self.truth * (size + 1) + predicted, minlength=size * (size + 1)).reshape(size, -1)

    def confusion(self) -> Array:
        """The counts of the answered posts."""
        return self.counts()[:, :-1]

    def calibration_error(self) -> float:
        """The gap between confidence and accuracy, averaged over bins that hold equally many posts."""
        confidence = self.probabilities.max(1)
        gaps = confidence - (self.probabilities.argmax(1) == self.truth)
        bins = np.array_split(gaps[confidence.argsort(kind="stable")], _CALIBRATION_BINS)
        return float(sum(abs(part.sum()) for part in bins) / len(gaps))

    def log_loss(self) -> float:
        return float(-np.log(self.probabilities[np.arange(len(self.truth)), self.truth] + 1e-12).mean())

    def scores(self) -> dict[str, Any]:
        """The two scores of confidence are those of the answered posts, and None if there are none."""
        counts, answered = self.counts(), self.where(self.is_answered)
        supports = counts.sum(1)
        return {
            "posts": len(self.truth),
            **{name: round(float(value), 4) for name, value in _summaries(counts).items()},
            "calibration_error": round(answered.calibration_error(), 4) if len(answered.truth) else None,
            "log_loss": round(answered.log_loss(), 4) if len(answered.truth) else None,
            "recall": {
                label: round(float(counts[index, index] / supports[index]), 4)
                for index, label in enumerate(self.labels)
                if supports[index]
            },
        }

    def intervals(self) -> dict[str, list[float]]:
        """95% intervals by the Bayesian bootstrap, which gives each post a random weight.

        Resampling alone finds no doubt in a few posts that are all right. So the lower ends count one more post that
        is wrong, and the upper ends one more that is right. For accuracy, that is Clopper and Pearson's interval.
        """
        counts, random = self.counts(), np.random.default_rng(0)
        right = np.eye(len(counts), len(counts) + 1)
        wrong = np.pad(1 - np.eye(len(counts)), [(0, 0), (0, 1)])

        def ends(cells: Array, quantile: float) -> dict[str, float]:
            extra = cells * counts.any(1, keepdims=True)
            drawn = random.gamma(counts + extra / extra.sum(), size=(_RESAMPLES, *counts.shape))
            return {name: round(float(np.quantile(values, quantile)), 4) for name, values in _summaries(drawn).items()}

        lower, upper = ends(wrong, 0.025), ends(right, 0.975)
        return {name: [lower[name], upper[name]] for name in lower}


def _summaries(counts: Array) -> dict[str, Array]:
    """The scores of one table of counts, or of a stack of them. Macro averages leave out labels that no post has."""
    correct, true, predicted = counts.diagonal(axis1=-2, axis2=-1), counts.sum(-1), counts.sum(-2)[..., :-1]
    recall, precision, f1 = (correct / np.maximum(total, 1e-9) for total in (true, predicted, (true + predicted) / 2))
    return {
        "accuracy": correct.sum(-1) / true.sum(-1),
        "weighted_f1": (f1 * true).sum(-1) / true.sum(-1),
        "weighted_precision": (precision * true).sum(-1) / true.sum(-1),
        "macro_f1": f1.sum(-1) / np.count_nonzero(true, axis=-1),
        "macro_recall": recall.sum(-1) / np.count_nonzero(true, axis=-1),
    }
