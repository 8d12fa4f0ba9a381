"""An evaluation as one self-contained HTML page."""

import numpy as np

from postmood.core.pages import jpeg_url, rendered
from postmood.core.posts import Post
from postmood.explanation.picture import small_jpeg
from postmood.preprocess.prepare import prepare
from postmood.research.evaluation import text_tables
from postmood.research.evaluation.evaluate import Evaluation
from postmood.research.evaluation.plots import representation_map, training_curves

_THUMBNAIL_SIDE = 280


def html_report(evaluation: Evaluation) -> str:
    # Each model has its own curves, and a space of its own to map, so only the first one's are drawn.
    model, answers = evaluation.models[0], evaluation.answers
    is_mapped = np.array([one.result is not None and one.result.model == model.name for one in answers])
    vectors = np.array([one.representation for one, mapped in zip(answers, is_mapped, strict=True) if mapped])
    return rendered(
        "research/evaluation/report.html",
        evaluation=evaluation,
        model=model,
        labels=evaluation.overall.labels,
        scores=evaluation.scores(),
        counts=evaluation.overall.counts().tolist(),
        mistakes=[(example, result, _thumbnail(example.post)) for example, result in evaluation.worst_mistakes()],
        curves=training_curves(model.metrics.get("epochs", [])),
        map=representation_map(vectors, evaluation.overall.where(is_mapped)),
        headings=text_tables.HEADINGS,
        row_title=text_tables.row_title,
        percent=text_tables.percent,
        span=text_tables.span,
    )


def _thumbnail(post: Post) -> str | None:
    pixels = prepare(*post.encoded()).pixels
    return None if pixels is None else jpeg_url(small_jpeg(pixels, _THUMBNAIL_SIDE))
