"""The rows of a file in any format that postmood reads, or of a folder of images."""

import json
import os
import re
import zlib
from collections.abc import Collection, Iterator
from gzip import BadGzipFile
from pathlib import Path

from postmood.core.errors import PostError, PostmoodError, needs_extra
from postmood.files.cells import IMAGE_SUFFIXES
from postmood.files.json_files import json_line_records, json_records
from postmood.files.names import Record
from postmood.files.tables import delimited_records, workbook_records
from postmood.files.text import first_bytes, open_binary

FORMATS = ".csv, .tsv, .json, .jsonl, .parquet or .xlsx"
_FORMAT_OF_SUFFIX = {".csv": "csv", ".tsv": "csv", ".txt": "csv", ".json": "json", ".jsonl": "jsonl"}
_FORMAT_OF_SUFFIX |= {".ndjson": "jsonl", ".xlsx": "xlsx", ".xlsm": "xlsx", ".parquet": "parquet", ".pq": "parquet"}
# Few enough rows that a batch stays small when each holds an image.
_PARQUET_BATCH = 128


def format_of(path: Path) -> str:
    """The suffix tells the format. A file with none, as from standard input, is told by how it starts."""
    if path.is_dir():
        return "folder"
    suffix = Path(path.name.lower().removesuffix(".gz").removesuffix(".gzip")).suffix
    if suffix and suffix not in _FORMAT_OF_SUFFIX:
        raise PostmoodError(f"{path} must be a {FORMATS} file, which may be gzipped, or a folder of images")
    kind = _FORMAT_OF_SUFFIX.get(suffix)
    if kind and kind != "jsonl":
        return kind
    start = first_bytes(path)
    text = start.decode(json.detect_encoding(start), "ignore").lstrip()
    if kind:  # An array is often saved under the name of JSON Lines.
        return "json" if re.match(r"\[\s*(\{|\]\s*$)", text) else kind
    return "json" if text.startswith(("{", "[")) else {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}.get(start[:4], "csv")


def read_records(path: Path, encoding: str | None, known: Collection[str]) -> Iterator[Record | PostError]:
    """A row that cannot be read is a `PostError` in its place. `known` holds the names that mark a header."""
    try:
        kind = format_of(path)
        if kind == "folder":
            yield from _folder_records(path)
        elif not first_bytes(path):
            return
        elif kind == "csv":
            yield from delimited_records(path, encoding, known)
        elif kind == "json":
            yield from json_records(path, encoding, known)
        elif kind == "jsonl":
            yield from json_line_records(path, encoding)
        elif kind == "xlsx":
            yield from workbook_records(path, known)
        else:
            yield from _parquet_records(path)
    except UnicodeError as error:
        raise PostmoodError(f"{path} is not text in one encoding ({error}); save it as UTF-8") from error
    except (BadGzipFile, EOFError, zlib.error) as error:
        raise PostmoodError(f"{path} is a damaged or incomplete gzip file ({error})") from error
    except OSError as error:
        raise PostmoodError(f"cannot read {error.filename or path}: {error.strerror or error}") from error


def _parquet_records(path: Path) -> Iterator[Record]:
    with needs_extra("parquet"):
        import pyarrow as pa
        from pyarrow import parquet

    try:
        # With these settings a row group is read piece by piece, however large it is.
        with open_binary(path) as file, parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as table:
            for batch in table.iter_batches(_PARQUET_BATCH, use_threads=False):
                yield from batch.to_pylist()
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise PostmoodError(f"{path} is not a readable Parquet file ({error})") from error


def _folder_records(folder: Path) -> Iterator[Record]:
    """Each image, in subfolders too, in order of name. Hidden files and folders are passed over."""

    def stop(error: OSError) -> None:
        raise error

    found = False
    for parent, folders, names in os.walk(folder, onerror=stop):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            # A download often has no extension at all. The content decides the format either way.
            if not name.startswith(".") and Path(name).suffix.lower() in ("", *IMAGE_SUFFIXES):
                found, relative = True, Path(parent, name).relative_to(folder).as_posix()
                yield {"id": relative, "image": f"./{relative}"}
    if not found:
        raise PostmoodError(f"{folder} has no image files")
