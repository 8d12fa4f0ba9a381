"""Tables with a header row: CSV, TSV and Excel workbooks."""

import csv
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from postmood.core.errors import PostError, PostmoodError
from postmood.files.records import CONTENT_COLUMNS, Record, column_name, none_of
from postmood.files.text import open_text

_HEADER_SEARCH_ROWS = 20

# The default is below what a post may hold, and an oversized post must fail alone.
csv.field_size_limit(min(sys.maxsize, 2**31 - 1))


def delimited_records(
    path: Path, encoding: str | None, known: set[str] = CONTENT_COLUMNS
) -> Iterator[Record | PostError]:
    with open_text(path, encoding) as file:
        header, delimiter, header_line = _find_header(file, path, known)
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        line = header_line + 1
        try:
            for cells in reader:
                if _has_content(cells[len(header) :]):
                    yield PostError(
                        f"line {line} has more cells than the header; quote any text that holds '{delimiter}'"
                    )
                elif _has_content(cells):
                    yield dict(zip(header, cells, strict=False))
                line = header_line + reader.line_num + 1
        except csv.Error as error:
            raise PostmoodError(
                f"{path}, line {line}: broken quoting ({error}); put the whole cell in quotes and double those inside"
            ) from error


def _find_header(file: TextIO, path: Path, known: set[str]) -> tuple[list[str], str, int]:
    """The first line that names a known column, under any delimiter; title lines may come before it."""
    for line_number, line in enumerate(islice(file, _HEADER_SEARCH_ROWS), 1):
        headers = {
            delimiter: _header(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []), path, known)
            for delimiter in ",;\t|"
        }
        delimiter, header = max(headers.items(), key=lambda item: len(known.intersection(item[1])))
        if header:
            return header, delimiter, line_number
    raise PostmoodError(f"{path} has {none_of(known)} in its header")


def workbook_records(path: Path, known: set[str] = CONTENT_COLUMNS) -> Iterator[Record]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that do not matter here
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(workbook):
            header, rows = _sheet_of_posts(workbook, path, known)
            yield from (dict(zip(header, cells, strict=False)) for cells in rows if _has_content(cells))
    except (PostmoodError, OSError):
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML and openpyxl layers alike
        raise PostmoodError(f"{path} is not a readable Excel workbook ({error}); is it damaged or locked?") from error


def _sheet_of_posts(workbook: Any, path: Path, known: set[str]) -> tuple[list[str], Iterator[list[str]]]:
    tables = {}
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs store a wrong size, which would cut the rows short
        rows = ([_cell_text(value) for value in row] for row in sheet.iter_rows(values_only=True))
        if header := next(
            filter(None, (_header(cells, path, known) for cells in islice(rows, _HEADER_SEARCH_ROWS))), None
        ):
            tables[sheet.title] = header, rows
    if not tables:
        raise PostmoodError(f"{path} has {none_of(known)} in any sheet's header")
    if len(tables) > 1:
        raise PostmoodError(f"{path} has posts in several sheets ({', '.join(tables)}); save each as a file of its own")
    return tables.popitem()[1]


def _cell_text(value: object) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else unescape(str(value))


def _header(cells: Sequence[str], path: Path, known: set[str]) -> list[str]:
    """Empty unless the cells name a known column."""
    names = [column_name(cell) for cell in cells]
    if not known.intersection(names):
        return []
    if repeated := sorted({name for name in names if name and names.count(name) > 1}):
        raise PostmoodError(f"{path} has the column '{repeated[0]}' twice")
    return names


def _has_content(cells: Sequence[str]) -> bool:
    return any(cell.strip() for cell in cells)
