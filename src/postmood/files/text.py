"""Opening a text file in whatever encoding it was saved in."""

import re
from itertools import islice
from pathlib import Path
from typing import TextIO

from postmood.core.errors import PostmoodError

# What Excel and Notepad write. Short texts cannot tell the Latin code pages apart, so only the Western one is here.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1251", "gb18030", "cp932", "cp949")
_SAMPLED_LINES = 1000
_UTF8_CHARACTER = re.compile(rb"(?:\xc3|\xe0\xa6|\xe2\x80|\xf0\x9f)[\x80-\xbf]")


def open_text(path: Path, encoding: str | None) -> TextIO:
    try:
        return path.open(encoding=encoding or _detected_encoding(path), newline="")
    except LookupError as error:
        raise PostmoodError(f"there is no encoding '{encoding}'; Windows' are named like cp1252") from error


def _detected_encoding(path: Path) -> str:
    import chardet

    with path.open("rb") as file:
        # Plain ASCII says nothing, and the first other line may be the millionth.
        sample = b"".join(islice((line for line in file if not line.isascii()), _SAMPLED_LINES))
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    if encoding.startswith("Windows") and _UTF8_CHARACTER.search(sample):  # every one of them would be garbled
        raise PostmoodError(f"{path} mixes UTF-8 with another encoding; save it as UTF-8")
    return encoding
