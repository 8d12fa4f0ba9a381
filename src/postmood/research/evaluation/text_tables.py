"""Scores as Markdown tables, which also read well in a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

_PERCENTAGES = {
    "accuracy": "accuracy",
    "weighted_f1": "weighted F1",
    "macro_f1": "macro F1",
    "macro_recall": "macro recall",
}

Table = Sequence[Sequence[object]]
"""Its first row is the header."""


def markdown(table: Table) -> str:
    header, *rows = [[str(cell) for cell in row] for row in table]
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def score_table(scores: Mapping[str, Mapping[str, Any]], labels: Sequence[str]) -> Table:
    """A row for each named set of scores, with intervals where it has them."""
    table: list[list[object]] = [
        ["", "posts", *_PERCENTAGES.values(), "calibration error", f"recall: {', '.join(labels)}"]
    ]
    for name, one in scores.items():
        recalls = ", ".join(f"{one['recall'][label]:.2f}" if label in one["recall"] else "-" for label in labels)
        percentages = [_percentage(one[key], one.get("intervals", {}).get(key)) for key in _PERCENTAGES]
        table.append([name.replace("_", " "), one["posts"], *percentages, f"{one['calibration_error']:.3f}", recalls])
    return table


def _percentage(value: float, interval: Sequence[float] | None) -> str:
    return f"{100 * value:.1f}" + (f" ({100 * interval[0]:.1f}-{100 * interval[1]:.1f})" if interval else "")
