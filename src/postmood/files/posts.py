"""Reading posts: from CSV, TSV, JSON Lines, an Excel workbook or a folder of images."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import Failure, Post
from postmood.files.records import CONTENT_COLUMNS, Record, folder_records, json_records
from postmood.files.tables import delimited_records, workbook_records


@dataclass(frozen=True)
class Row:
    """A post with all its columns. Rows count from 1, after the header and without empty ones."""

    post: Post | Failure
    columns: Record


def read_posts(path: str | PathLike[str], encoding: str | None = None) -> Iterator[Post | Failure]:
    """The file's posts, in order, with a `Failure` in the place of each row that is not one."""
    return (row.post for row in read_rows(Path(path), encoding))


def read_rows(path: Path, encoding: str | None = None) -> Iterator[Row]:
    try:
        for number, record in enumerate(_records(path, encoding), 1):
            if isinstance(record, PostError):
                yield Row(Failure(number, str(record)), {})
            else:
                yield Row(_post(record, number, path if path.is_dir() else path.parent), record)
    except UnicodeError as error:
        raise PostmoodError(f"{path} is not text in one encoding ({error}); save it as UTF-8") from error
    except OSError as error:
        raise PostmoodError(f"cannot read {error.filename or path}: {error.strerror}") from error


def _records(path: Path, encoding: str | None) -> Iterator[Record | PostError]:
    if path.is_dir():
        return folder_records(path)
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return delimited_records(path, encoding)
        case ".jsonl" | ".ndjson":
            return json_records(path, encoding)
        case ".xlsx" | ".xlsm":
            return workbook_records(path)
    raise PostmoodError(f"{path}: posts must be a .csv, .tsv, .jsonl or .xlsx file, or a folder of images")


def _post(record: Record, number: int, folder: Path) -> Post | Failure:
    post_id = number if record.get("id") in (None, "") else record["id"]
    for column in sorted(CONTENT_COLUMNS):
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
