"""Reading back a results file, in any format and from any version."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import ByLabel
from postmood.files.cells import flattened, is_blank
from postmood.files.json_files import json_line_records
from postmood.files.layout import first_cell
from postmood.files.names import Record
from postmood.files.records import format_of, read_records
from postmood.files.result_columns import POST_IMAGES, POST_TEXT, PREFIXES, as_text, flat_result
from postmood.files.results import JOB_FIELD, JOURNAL_SUFFIX
from postmood.files.writers import FORMULA_STARTS

_HEADER = ("id", "label", "ocrtext", "model", "warnings", "error")


@dataclass(frozen=True)
class Scored:
    """One row of results. A failed post has an `error`, and any other has a `label`."""

    id: str
    label: str
    error: str
    probabilities: ByLabel
    image_alone: ByLabel
    text_alone: ByLabel
    model: str
    text: str
    ocr_text: str
    images: Any
    """The cell that names or holds the post's images."""
    columns: Record


def read_results(path: Path) -> Iterator[Scored]:
    is_journal = path.suffix == JOURNAL_SUFFIX
    records = json_line_records(path, "utf-8") if is_journal else read_records(path, None, _HEADER)
    is_csv = False
    for number, record in enumerate(records, 1):
        if number == 1:  # By now the file is known to be readable.
            is_csv = not is_journal and format_of(path) == "csv"
        if is_journal and (isinstance(record, PostError) or JOB_FIELD in record):  # A kill may tear its last line.
            continue
        try:
            if isinstance(record, PostError):
                raise ValueError(record)
            yield _scored({name: _unguarded(cell) for name, cell in record.items()} if is_csv else record)
        except (ValueError, TypeError, AttributeError) as error:
            raise PostmoodError(
                f"{path} is not a results file from `postmood predict`: row {number}: {error}"
            ) from error


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running the cell."""
    return cell[1:] if cell.startswith("'") and cell[1:].lstrip().startswith(FORMULA_STARTS) else cell


def _scored(record: Record) -> Scored:
    row = flattened(flat_result(record))

    def text(*names: str) -> str:
        cell = first_cell(row, names)
        return "" if cell is None else as_text(cell)

    whole, image_alone, text_alone = (
        {
            name.removeprefix(prefix): _probability(cell)
            for name, cell in row.items()
            if name.startswith(prefix) and not is_blank(cell)
        }
        for prefix in PREFIXES.values()
    )
    label, error = str(row.get("label") or ""), text("error")
    if not error and label not in whole:
        raise ValueError("it has neither a label with its probability nor an error")
    images = first_cell(row, (POST_IMAGES, "image", "images"))
    post = text(POST_TEXT, "text"), text("ocr_text"), images
    return Scored(text("id"), label, error, whole, image_alone, text_alone, text("model"), *post, row)


def _probability(cell: Any) -> float:
    # A spreadsheet may have saved the file again, with decimal commas.
    if not 0 <= (value := float(cell.replace(",", ".") if isinstance(cell, str) else cell)) <= 1.001:
        raise ValueError(f"{cell} is not a probability")
    return value
