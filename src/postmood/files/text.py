"""Opening a file, gzipped or not, and reading its text in whatever encoding it was saved in."""

import gzip
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from postmood.core.errors import PostmoodError

MAX_ROW_LENGTH = 64_000_000
"""In characters. It has room for a post's images as base64."""
# What Excel and Notepad write. Short texts cannot tell the Latin code pages apart, so only the Western one is here.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1251", "gb18030", "cp932", "cp949")
_SAMPLED_LINES, _SAMPLED_BYTES = 1000, 4_000_000
_UTF8_CHARACTER = re.compile(rb"(?:\xc3|\xe0\xa6|\xe2\x80|\xf0\x9f)[\x80-\xbf]")


def open_binary(path: Path) -> BinaryIO:
    with path.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    return cast(BinaryIO, gzip.open(path)) if is_gzipped else path.open("rb")


def first_bytes(path: Path) -> bytes:
    with open_binary(path) as file:
        return file.read(1024)


def open_text(path: Path, encoding: str | None) -> TextIO:
    encoding = encoding or _detected_encoding(path)
    try:
        "".encode(encoding)
    except LookupError as error:
        raise PostmoodError(f"there is no encoding '{encoding}'; Windows' are named like cp1252") from error
    return io.TextIOWrapper(open_binary(path), encoding, newline="")


def bounded_lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_ROW_LENGTH):
        check_row_length(len(line))
        yield line


def check_row_length(length: int) -> None:
    if length >= MAX_ROW_LENGTH:
        raise PostmoodError(f"a row of the file is longer than the limit of {MAX_ROW_LENGTH:,} characters")


def _detected_encoding(path: Path) -> str:
    import chardet

    sample = bytearray()
    with open_binary(path) as file:
        # Plain ASCII says nothing, and the first other line may be the millionth.
        lines = iter(partial(file.readline, MAX_ROW_LENGTH), b"")
        for line in islice((line for line in lines if not line.isascii()), _SAMPLED_LINES):
            sample += line
            if len(sample) > _SAMPLED_BYTES:
                break
    encoding = chardet.detect(bytes(sample), include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    if encoding.startswith("Windows") and _UTF8_CHARACTER.search(sample):  # every one of them would be garbled
        raise PostmoodError(f"{path} mixes UTF-8 with another encoding; save it as UTF-8")
    return encoding
