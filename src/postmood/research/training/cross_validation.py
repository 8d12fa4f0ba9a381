"""Judging a recipe without the test split."""

import logging
from collections import defaultdict
from dataclasses import replace

from postmood.preprocess.prepare import View
from postmood.research.datasets.examples import VALIDATION
from postmood.research.datasets.splits import folds, with_splits
from postmood.research.evaluation.metrics import Predictions
from postmood.research.training.run import Plan, Run

log = logging.getLogger(__name__)


def cross_validate(plan: Plan, count: int) -> dict[View, Predictions]:
    """Each training and validation post, as predicted by the model whose fold held it out."""
    parts = defaultdict(list)
    for number, fold in enumerate(folds(with_splits(plan.data), count), 1):
        log.info("Fold %d of %d", number, count)
        run = Run(replace(plan, data=fold), "fold")
        run.fit()
        for view, predictions in run.predictions(VALIDATION).items():
            parts[view].append(predictions)
    return {view: Predictions.joined(predictions) for view, predictions in parts.items()}
