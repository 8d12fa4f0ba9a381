"""The report's figures, as inline SVG."""

import io
import warnings
from collections.abc import Sequence
from itertools import count, cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.manifold import TSNE

from postmood.core.stages import Array
from postmood.research.evaluation.metrics import Predictions

# Okabe and Ito's colours, which colour-blind readers can tell apart; the markers differ too.
_COLOURS = ["#0072b2", "#e69f00", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#000000"]
_SENTIMENT_COLOURS = {"positive": "#0b7a5a", "neutral": "#98a0b0", "negative": "#b8324b"}
_MARKERS = "os^DvP"
_MOST_POINTS, _FEWEST_POINTS = 2000, 5
# Labels are users' text: the browser draws them, in any script, and a dollar sign starts no formula.
_PLAIN_TEXT: Any = {"svg.fonttype": "none", "text.parse_math": False}


def training_curves(epochs: Sequence[dict[str, Any]]) -> list[str]:
    """A figure of the losses and one of the validation accuracy, or none if there was no training."""
    if not epochs:
        return []
    figures = [Figure((6, 3.6), layout="constrained") for _ in range(2)]
    losses, accuracy = (figure.subplots() for figure in figures)
    names = [name for name in epochs[0] if name != "epoch"]
    for name, colour, marker in zip(names, cycle(_COLOURS), cycle(_MARKERS)):
        axes = accuracy if name == "validation_accuracy" else losses
        values = [epoch.get(name, np.nan) for epoch in epochs]
        axes.plot(range(1, len(epochs) + 1), values, color=colour, marker=marker, label=name.replace("_", " "))
    for axes, quantity in ((losses, "loss"), (accuracy, "validation accuracy")):
        axes.set(xlabel="epoch", ylabel=quantity)
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    accuracy.yaxis.set_major_formatter(PercentFormatter(1, 1))
    losses.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return list(map(_svg, figures))


@matplotlib.rc_context(_PLAIN_TEXT)
def representation_map(representations: Array, predictions: Predictions) -> str | None:
    """Fig. 5 of the CoDe paper: t-SNE of what the classifier reads, coloured by the true label."""
    shown = np.random.default_rng(0).permutation(len(representations))[:_MOST_POINTS]
    if len(shown) < _FEWEST_POINTS:
        return None
    tsne = TSNE(perplexity=min(30, (len(shown) - 1) / 3), init="random", random_state=0)
    (x, y), truth = tsne.fit_transform(representations[shown]).T, predictions.truth[shown]
    figure = Figure((7, 4.2), layout="constrained")
    axes = figure.subplots()
    colours = [_SENTIMENT_COLOURS.get(label, other) for label, other in zip(predictions.labels, cycle(_COLOURS))]
    dots = [
        axes.scatter(x[truth == index], y[truth == index], 16, color=colour, marker=marker, alpha=0.75, linewidths=0)
        for index, colour, marker in zip(count(), colours, cycle(_MARKERS))
    ]
    axes.set_axis_off()
    axes.legend(dots, predictions.labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return _svg(figure)


@matplotlib.rc_context(_PLAIN_TEXT)
def _svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # about glyphs that only matplotlib's own font lacks
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]
