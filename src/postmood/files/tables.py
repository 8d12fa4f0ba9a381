"""Tables with a header row: CSV, TSV and Excel workbooks."""

import csv
import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from postmood.core.errors import PostError, PostmoodError
from postmood.files.names import CONTENT, DATES, DOCUMENTED, TITLES, Record, key_of_name
from postmood.files.text import MAX_ROW_LENGTH, bounded_lines, open_binary, open_text

_HEADER_SEARCH_ROWS = 20
_DELIMITERS = ",;\t|"

# The default is below what a post may hold, and an oversized post must fail alone.
csv.field_size_limit(min(sys.maxsize, MAX_ROW_LENGTH))


class _Candidate(NamedTuple):
    """A row that may be the header."""

    score: int
    filled: int
    cells: Sequence[str]


def delimited_records(path: Path, encoding: str | None, known: Collection[str]) -> Iterator[Record | PostError]:
    """The header is the row that names `known` columns, under any delimiter. Title rows may come before it."""
    with open_text(path, encoding) as file:
        lines = bounded_lines(file)
        start = list(islice(lines, _HEADER_SEARCH_ROWS))
        splits = [_best_split(line, known) for line in start]
        if (index := _header_index([candidate for candidate, _ in splits])) is None:
            return
        delimiter, line = splits[index][1], index + 1
        rest = chain(start[index:], lines)
        dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
        try:
            # The header is not read strictly, since people leave spaces after its quotes.
            header = _Header(next(heading := csv.reader(rest, **dialect)), path, known)
            reader, index = csv.reader(rest, **dialect, strict=True), index + heading.line_num
            line, width = index + 1, len(header.names)
            for cells in reader:
                if len(cells) > width and _has_content(cells[width:]):
                    yield PostError(
                        f"line {line} has more cells than the header; quote any text that holds '{delimiter}'"
                    )
                elif _has_content(cells):
                    yield header.record(cells)
                line = index + reader.line_num + 1
        except csv.Error as error:
            raise PostmoodError(
                f"{path}, line {line}: broken quoting ({error}); put the whole cell in quotes and double those inside"
            ) from error


def _best_split(line: str, known: Collection[str]) -> tuple[_Candidate, str]:
    splits = [
        (_candidate(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []), known), delimiter)
        for delimiter in _DELIMITERS
    ]
    return max(splits, key=lambda split: (split[0].score, split[0].filled))


def _candidate(cells: Sequence[str], known: Collection[str]) -> _Candidate:
    keys = {key for cell in cells if len(cell) < 1000 and (key := key_of_name(cell)) in known}
    return _Candidate(len(keys) + len(keys & DOCUMENTED), sum(bool(cell.strip()) for cell in cells), cells)


def _header_index(rows: Sequence[_Candidate]) -> int | None:
    """The first row with a known name, unless a later one is likelier."""
    best = None
    for index, row in enumerate(rows):
        if row.score and (best is None or _is_likelier(row, rows[best])):
            best = index
    if best is None:  # The columns' names are still needed, to tell the user what there is to choose from.
        filled = [index for index, row in enumerate(rows) if row.filled]
        return next((index for index in filled if rows[index].filled > 1), filled[0] if filled else None)
    return best


def _is_likelier(row: _Candidate, earlier: _Candidate) -> bool:
    """A title row may itself say `Title` or `Date`, and a row of data may say `image`."""
    if earlier.filled <= 2 and _names_posts(row.cells) and not _names_posts(earlier.cells):
        return row.score >= earlier.score
    return row.score > earlier.score and row.filled > earlier.filled


def workbook_records(path: Path, known: Collection[str]) -> Iterator[Record]:
    import openpyxl

    try:
        with open_binary(path) as file:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions that do not matter here
                workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(workbook):
                yield from _sheet_of_posts(workbook, path, known)
    except (PostmoodError, OSError):
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML and openpyxl layers alike
        raise PostmoodError(f"{path} is not a readable Excel workbook ({error}); is it damaged or locked?") from error


def _sheet_of_posts(workbook: Any, path: Path, known: Collection[str]) -> Iterator[Record]:
    tables = {}
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs store a wrong size, which would cut the rows short
        rows = ([_cell_text(value) for value in row] for row in sheet.iter_rows(values_only=True))
        start = [_candidate(cells, known) for cells in islice(rows, _HEADER_SEARCH_ROWS)]
        if (index := _header_index(start)) is not None:
            tables[sheet.title] = start[index], chain([row.cells for row in start[index + 1 :]], rows)
    # A summary sheet may well have a column of dates or titles, but none of these.
    sheets = [title for title, (header, _) in tables.items() if _names_posts(header.cells)]
    sheets = sheets or [title for title, (header, _) in tables.items() if header.score] or list(tables)[:1]
    if len(sheets) > 1:
        raise PostmoodError(f"{path} has posts in several sheets ({', '.join(sheets)}); save each as a file of its own")
    for title in sheets:
        header = _Header(tables[title][0].cells, path, known)
        yield from (header.record(cells) for cells in tables[title][1] if _has_content(cells))


def _names_posts(cells: Sequence[str]) -> bool:
    return any(key_of_name(cell) in CONTENT and key_of_name(cell) not in (*TITLES, "description") for cell in cells)


def _cell_text(value: object) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else unescape(str(value))


class _Header:
    """Gives each column a name of its own. One with no name is called by its number, and left out where it is empty."""

    def __init__(self, cells: Sequence[str], path: Path, known: Collection[str]) -> None:
        self.names: list[str] = []
        self._unnamed, keys = [], set()
        for number, cell in enumerate(cells, 1):
            name = cell.replace("\ufeff", "").strip()
            if (key := key_of_name(name)) in keys and key in known and key not in DATES:
                raise PostmoodError(f"{path} has the column '{name.lower()}' twice")
            if not name:
                self._unnamed.append(name := f"column {number}")
            self.names.append(f"{name} (column {number})" if name in self.names else name)
            keys.add(key)

    def record(self, cells: Sequence[str]) -> Record:
        if len(cells) == len(self.names):
            record = dict(zip(self.names, cells))  # noqa: B905 (the keyword slows this, the reader's hottest line)
        else:
            record = dict(zip_longest(self.names, cells[: len(self.names)], fillvalue=""))
        for name in self._unnamed:
            if not record[name].strip():
                del record[name]
        return record


def _has_content(cells: Sequence[str]) -> bool:
    return any(map(str.strip, cells))
