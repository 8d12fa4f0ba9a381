"""An evaluation as one self-contained HTML page."""

from postmood.evaluation.evaluate import Evaluation
from postmood.evaluation.plots import representation_map, training_curves
from postmood.evaluation.text_tables import score_table
from postmood.pages import rendered


def html_report(evaluation: Evaluation) -> str:
    model = evaluation.model
    return rendered(
        "evaluation/report.html",
        evaluation=evaluation,
        scores=score_table(evaluation.scores(), model.labels),
        confusion=evaluation.overall.confusion().tolist(),
        curves=training_curves(model.metrics.get("epochs", [])),
        representations=representation_map(evaluation.representations, evaluation.overall),
    )
