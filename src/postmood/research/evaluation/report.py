"""An evaluation as one self-contained HTML page."""

from postmood.core.pages import rendered
from postmood.research.evaluation.evaluate import Evaluation
from postmood.research.evaluation.plots import representation_map, training_curves
from postmood.research.evaluation.text_tables import score_table


def html_report(evaluation: Evaluation) -> str:
    model = evaluation.model
    return rendered(
        "research/evaluation/report.html",
        evaluation=evaluation,
        scores=score_table(evaluation.scores(), model.labels),
        confusion=evaluation.overall.confusion().tolist(),
        curves=training_curves(model.metrics.get("epochs", [])),
        representations=representation_map(evaluation.representations, evaluation.overall),
    )
