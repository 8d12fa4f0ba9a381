"""Reading a posts file: CSV, TSV or JSON Lines."""

import csv
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

from postmood.errors import PostError, PostmoodError
from postmood.posts import Failure, Post

_CONTENT_COLUMNS = {"image", "text", "ocr_text"}
_NO_CONTENT = "none of the columns image, text and ocr_text"
_HEADER_SEARCH_ROWS = 20

# The default is below what a post may hold, and an oversized post must fail alone.
csv.field_size_limit(min(sys.maxsize, 2**31 - 1))


@dataclass(frozen=True)
class Row:
    """A post with all its columns. Rows count from 1, after the header and without empty ones."""

    post: Post | Failure
    columns: dict[str, Any]


def read_posts(path: str | PathLike[str]) -> Iterator[Post | Failure]:
    """The file's posts, in order, with a `Failure` in the place of each row that is not one."""
    return (row.post for row in read_rows(Path(path)))


def read_rows(path: Path) -> Iterator[Row]:
    readers = {".csv": _table_records, ".tsv": _table_records, ".jsonl": _json_records, ".ndjson": _json_records}
    if path.suffix.lower() not in readers:
        raise PostmoodError(f"{path}: a posts file must be .csv, .tsv or .jsonl")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for number, record in enumerate(readers[path.suffix.lower()](file), 1):
                if isinstance(record, PostError):
                    yield Row(Failure(number, str(record)), {})
                else:
                    yield Row(_post(record, number, path.parent), record)
    except UnicodeDecodeError as error:
        raise PostmoodError(f"{path} is not UTF-8; save it as UTF-8 (in Excel, 'CSV UTF-8')") from error
    except OSError as error:
        raise PostmoodError(f"cannot read {path}: {error.strerror}") from error


def _post(record: dict[str, Any], number: int, folder: Path) -> Post | Failure:
    post_id = number if record.get("id") in (None, "") else record["id"]
    for column in sorted(_CONTENT_COLUMNS):
        if not isinstance(record.get(column), str | None):
            return Failure(post_id, f"{column} must be a string, not {json.dumps(record[column])[:40]}")
    image = (record.get("image") or "").strip()
    ocr_text = record.get("ocr_text") or ""
    return Post(
        id=post_id,
        image=folder / image if image else None,
        text=record.get("text"),
        ocr_text=ocr_text if ocr_text.strip() else None,
    )


def _column_name(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


def _json_records(file: TextIO) -> Iterator[dict[str, Any] | PostError]:
    for line_number, line in enumerate(file, 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            yield PostError(f"line {line_number} is not valid JSON: {getattr(error, 'msg', error)}")
            continue
        if not isinstance(value, dict):
            yield PostError(f"line {line_number} is not a JSON object")
            continue
        record = {_column_name(key): item for key, item in value.items()}
        yield record if _CONTENT_COLUMNS & set(record) else PostError(f"line {line_number} has {_NO_CONTENT}")


def _table_records(file: TextIO) -> Iterator[dict[str, Any] | PostError]:
    header, delimiter, header_line = _find_header(file)
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                yield PostError(f"line {line} has more cells than the header; quote any text that holds '{delimiter}'")
            elif any(cell.strip() for cell in cells):
                yield dict(zip(header, cells, strict=False))
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise PostmoodError(
            f"{file.name}, line {line}: broken quoting ({error}); put the whole cell in quotes and double those inside"
        ) from error


def _find_header(file: TextIO) -> tuple[list[str], str, int]:
    """The first line that names a known column, under any delimiter; title lines may come before it."""
    for line_number, line in zip(range(1, _HEADER_SEARCH_ROWS + 1), file, strict=False):
        headers = {
            delimiter: [
                _column_name(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            ]
            for delimiter in ",;\t|"
        }
        delimiter, header = max(headers.items(), key=lambda item: len(_CONTENT_COLUMNS.intersection(item[1])))
        if _CONTENT_COLUMNS.intersection(header):
            if repeated := sorted({name for name in header if name and header.count(name) > 1}):
                raise PostmoodError(f"{file.name} has the column '{repeated[0]}' twice")
            return header, delimiter, line_number
    raise PostmoodError(f"{file.name} has {_NO_CONTENT} in its header")
