"""An evaluation as one self-contained HTML page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from postmood.evaluation.evaluate import Evaluation
from postmood.evaluation.plots import representation_map, training_curves
from postmood.evaluation.text_tables import score_table


def html_report(evaluation: Evaluation) -> str:
    templates = Environment(loader=PackageLoader("postmood", "evaluation"), autoescape=True, undefined=StrictUndefined)
    model = evaluation.model
    return templates.get_template("report.html").render(
        evaluation=evaluation,
        scores=score_table(evaluation.scores(), model.labels),
        confusion=evaluation.overall.confusion().tolist(),
        curves=training_curves(model.metrics.get("epochs", [])),
        representations=representation_map(evaluation.representations, evaluation.overall),
    )
