"""Writing results as JSON Lines, CSV, an Excel workbook or Parquet, one row at a time."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from postmood.core.errors import PostmoodError, needs_extra
from postmood.core.parallel import chunked
from postmood.core.posts import is_missing
from postmood.files.names import Record, words_of_name
from postmood.files.result_columns import POST_IMAGES, POST_TEXT, as_json, as_text, flat_result, result_columns

SUFFIXES = (".jsonl", ".ndjson", ".csv", ".xlsx", ".parquet")
FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
"""A spreadsheet runs a cell that starts with one of these, even after blanks."""
_EXCEL_ROWS, _EXCEL_CELL_LENGTH, _EXCEL_DIGITS = 1_048_575, 32_767, 15
_PARQUET_GROUP_BYTES = 32 * 2**20
# Only a number that can be written back the same way, so that `007` and `4.10` stay text.
_PLAIN_NUMBER = re.compile(r"(?!-0$)-?(?:0|[1-9][0-9]{0,14})(\.(?:0|[0-9]{0,16}[1-9]))?")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ALWAYS_TEXT = ("label", "ocr_text", "model", "warnings", "error", POST_TEXT, POST_IMAGES)
_LONG, _ZONED = "long integer", "zoned time"

Kinds = dict[str, Any]
"""For each column, the one type that all its values can take."""

log = logging.getLogger(__name__)


def json_line(row: Record) -> bytes:
    return f"{as_json(row)}\n".encode(errors="backslashreplace")


def check_writable(output: Path, count: int) -> None:
    """Whatever would stop `count` rows from being written is raised now, before they are scored."""
    if output.suffix.lower() == ".xlsx" and count > _EXCEL_ROWS:
        raise PostmoodError(f"a workbook holds {_EXCEL_ROWS:,} posts, not {count:,}; write .csv or .parquet")
    if output.suffix.lower() == ".parquet":
        with needs_extra("parquet"):
            import pyarrow  # noqa: F401


def write_results(path: Path, rows: Callable[[], Iterable[Record]]) -> None:
    """`rows` gives each result's fields, with any other columns. A table reads them twice, first for its header."""
    write = {".csv": _write_csv, ".xlsx": _write_workbook, ".parquet": _write_parquet}.get(path.suffix.lower())
    if write:
        write(path, _kinds(rows()), map(flat_result, rows()))
    else:
        with path.open("wb") as file:
            file.writelines(map(json_line, rows()))


def _kinds(rows: Iterable[Record]) -> Kinds:
    labels: dict[str, None] = {}
    found: dict[str, set[Any]] = {}
    for row in rows:
        labels |= dict.fromkeys(row.get("probabilities", ()))
        for name, value in flat_result(row).items():
            if name not in found:
                found[name] = {str} if name in _ALWAYS_TEXT else set()
            if str not in found[name] and not _is_empty(value):
                found[name].add(_kind(name, value))
    columns = {name: found.get(name, {str if name in _ALWAYS_TEXT else float}) for name in result_columns(labels)}
    widened = {frozenset((int, float)): float, frozenset((int, _LONG)): _LONG}
    return {
        name: next(iter(kinds)) if len(kinds) == 1 else widened.get(frozenset(kinds), str)
        for name, kinds in (columns | found).items()
    }


def _kind(name: str, value: Any) -> Any:
    if isinstance(value, str):
        number = _PLAIN_NUMBER.fullmatch(value)
        if not number or "id" in words_of_name(name):
            return str
        return int if not number[1] else float if repr(float(value)) == value else str
    if type(value) is int and abs(value) >= 10**_EXCEL_DIGITS:
        return _LONG if abs(value) < 2**63 else str
    if isinstance(value, datetime):
        return _ZONED if value.tzinfo else datetime
    return type(value) if type(value) in (bool, int, float, bytes) else str


def _is_empty(value: Any) -> bool:
    return is_missing(value) or value == ""


def _typed(value: Any, kind: Any) -> Any:
    if is_missing(value) or (kind is not str and value == ""):
        return None
    if kind is str:
        return as_text(value).encode(errors="backslashreplace").decode()
    return int(value) if kind in (int, _LONG) else float(value) if kind is float else value


def _write_csv(path: Path, kinds: Kinds, rows: Iterator[Record]) -> None:
    def cell(value: Any, kind: Any) -> Any:
        if is_missing(value):
            return ""
        if type(value) in (int, float) and abs(value) < 10**_EXCEL_DIGITS:
            return value
        text = as_text(value)
        is_number = kind in (int, float) or type(value) is int
        return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) and not is_number else text

    # The byte-order mark is what makes Excel read it as UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        # Quoted throughout, since a semicolon starts a new cell in many locales.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(cell(name, str) for name in kinds)
        writer.writerows([cell(row.get(name), kind) for name, kind in kinds.items()] for row in rows)


def _write_workbook(path: Path, kinds: Kinds, rows: Iterator[Record]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook, cut = Workbook(write_only=True), 0
    sheet = workbook.create_sheet("Results")
    sheet.freeze_panes = "A2"

    def cell(value: Any, kind: Any) -> Any:
        nonlocal cut
        # Excel has no bytes or time zones, and rounds a number to 15 digits.
        value = _typed(value, kind if kind in (bool, int, float, datetime) else str)
        if not isinstance(value, str):
            return value
        escaped = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
        units = escaped.encode("utf-16-le")
        cut += len(units) > 2 * _EXCEL_CELL_LENGTH
        text = WriteOnlyCell(sheet, units[: 2 * _EXCEL_CELL_LENGTH].decode("utf-16-le", "ignore"))
        text.data_type = "s"  # Otherwise, text that starts with '=' is stored as a formula.
        return text if value else None

    sheet.append([cell(name, str) for name in kinds])
    for row in rows:
        sheet.append([cell(row.get(name), kind) for name, kind in kinds.items()])
    workbook.save(path)
    if cut:
        log.warning(
            "%d cells were cut to Excel's limit of %d characters; other formats have none.", cut, _EXCEL_CELL_LENGTH
        )


def _write_parquet(path: Path, kinds: Kinds, rows: Iterator[Record]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    types = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), _LONG: pa.int64(), float: pa.float64()}
    types |= {bytes: pa.binary(), datetime: pa.timestamp("us"), _ZONED: pa.timestamp("us", UTC)}
    schema = pa.schema([(_typed(name, str), types[kind]) for name, kind in kinds.items()])
    with parquet.ParquetWriter(path, schema) as writer:
        group, size = [], 0
        for chunk in chunked(rows, 128):
            columns = [[_typed(row.get(name), kind) for row in chunk] for name, kind in kinds.items()]
            group.append(pa.record_batch(columns, schema=schema))
            if (size := size + group[-1].nbytes) > _PARQUET_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        writer.write_table(pa.Table.from_batches(group, schema))
