"""Scores during training, and the temperature that calibrates probabilities."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from postmood.core.errors import PostmoodError
from postmood.preprocess.prepare import View
from postmood.research.evaluation.metrics import Predictions
from postmood.research.training.rows import Row

_TEMPERATURES = torch.logspace(-1, 3, 81, base=2).tolist()
# Fewer validation posts than this are often all right by luck, and would then ask for certainty.
_LEAST_POSTS_TO_SHARPEN = 300


def predictions_by_view(rows: Sequence[Row], logits: Tensor, labels: list[str]) -> dict[View, Predictions]:
    shown = {view: [index for index, row in enumerate(rows) if row.view is view] for view in View}
    return {
        view: Predictions.of(labels, [rows[index].label for index in indices], logits[indices].softmax(1).numpy())
        for view, indices in shown.items()
        if indices
    }


def validation_scores(rows: Sequence[Row], logits: Tensor, labels: list[str], offset: Tensor) -> dict[str, Any]:
    """The loss is that of whole posts, at the temperature that makes it least.

    `offset` undoes the recipe's `balance` in it, or an epoch would be preferred for not having learnt that yet.
    """
    if not logits.isfinite().all():
        raise PostmoodError("training diverged; lower the recipe's learning rates")
    whole = [index for index, row in enumerate(rows) if row.view is View.POST]
    truth = torch.tensor([labels.index(rows[index].label) for index in whole])
    choices = [one for one in _TEMPERATURES if round(one, 6) >= 1 or len(whole) >= _LEAST_POSTS_TO_SHARPEN]
    loss = min(F.cross_entropy(logits[whole] / one + offset, truth).item() for one in choices)
    temperature = min(choices, key=lambda one: F.cross_entropy(logits[whole] / one, truth).item())
    views = predictions_by_view(rows, logits / temperature, labels)
    scores = {view.value: predictions.scores() for view, predictions in views.items()}
    return {"validation_loss": round(loss, 4), "temperature": round(temperature, 3)} | scores
