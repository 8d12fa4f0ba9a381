"""Scores as Markdown tables, which also read well in a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

HEADINGS = {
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
    table: list[list[object]] = [["", "posts", *HEADINGS.values(), "calibration error", f"recall: {', '.join(labels)}"]]
    for name, one in scores.items():
        recalls = ", ".join(percent(one["recall"].get(label)) for label in labels)
        cells = [f"{percent(one[key])} {span(one.get('intervals', {}).get(key))}".strip() for key in HEADINGS]
        table.append([row_title(name), one["posts"], *cells, percent(one["calibration_error"]), recalls])
    return table


def row_title(name: str) -> str:
    """A slice's key in words. What follows a colon is a file's name, and stays as it is."""
    kind, colon, file = name.partition(":")
    return kind.replace("_ocr_", "_OCR_").replace("_", " ") + (f": {file}" if colon else "")


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def span(interval: Sequence[float] | None) -> str:
    return f"({100 * interval[0]:.1f}-{100 * interval[1]:.1f})" if interval else ""
