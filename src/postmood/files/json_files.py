"""Records from JSON Lines, and from a JSON array of any length."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TextIO

from postmood.core.errors import PostError, PostmoodError
from postmood.files.names import Record, key_of_name
from postmood.files.text import bounded_lines, check_row_length, first_bytes, open_text

# An API's answer holds its posts in an array under one of these.
_ARRAY_KEYS = ("data", "posts", "tweets", "items", "results", "records", "statuses", "comments")
_CHUNK = 2**16
_LONGEST_FIRST_LINE = 2**22
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


def json_line_records(path: Path, encoding: str | None) -> Iterator[Record | PostError]:
    with open_text(path, encoding) as file:
        for line_number, line in enumerate(bounded_lines(file), 1):
            if line := line.removeprefix("\ufeff").strip():
                try:
                    yield _record(json.loads(line), "line", line_number)
                except (ValueError, RecursionError) as error:
                    yield PostError(f"line {line_number} is not valid JSON: {getattr(error, 'msg', error)}")


def json_records(path: Path, encoding: str | None, known: Collection[str]) -> Iterator[Record | PostError]:
    """A `.json` file may hold an array, an object around one, a lone record, or JSON Lines."""
    encoding = encoding or json.detect_encoding(first_bytes(path))
    with open_text(path, encoding) as file:
        if _starts_with_a_record(file, known):
            yield from json_line_records(path, encoding)
            return
        file.seek(0)
        for number, value in enumerate(_Document(file, path).items(known), 1):
            yield _record(value, "item", number)


def _record(value: Any, unit: str, number: int) -> Record | PostError:
    return value if isinstance(value, dict) else PostError(f"{unit} {number} is not a JSON object")


def _starts_with_a_record(file: TextIO, known: Collection[str]) -> bool:
    line = file.readline(_LONGEST_FIRST_LINE).lstrip("\ufeff \t")
    try:
        value = json.loads(line) if line.startswith("{") else None
    except (ValueError, RecursionError):
        return False
    return value is not None and (
        _has_any(value, known) or not any(isinstance(value.get(k), list) for k in _ARRAY_KEYS)
    )


def _has_any(record: Record, known: Collection[str]) -> bool:
    return any(key_of_name(name) in known for name in record)


class _Document:
    """Feeds the standard decoder one item at a time. Streaming parsers refuse the bare NaN that Python writes."""

    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path, self._decode = file, path, json.JSONDecoder().raw_decode
        self._text, self._position, self._lines_before = "", 0, 0

    def items(self, known: Collection[str]) -> Iterator[Any]:
        while start := self._peek():
            if start == "[":
                yield from (self._value() for _ in self._members("[", "]"))
                continue
            fields: Record = {}
            has_array = False
            for _ in self._members("{", "}"):
                key = str(self._value())
                self._expect(":")
                if key in _ARRAY_KEYS and self._peek() == "[" and not _has_any(fields, known):
                    has_array = True
                    yield from (self._value() for _ in self._members("[", "]"))
                else:
                    fields[key] = self._value()
            if fields and not has_array:
                yield fields

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of an array or object, for the caller to read it."""
        self._expect(opening)
        while self._peek() != closing:
            yield
            if self._peek() != closing:
                self._expect(",")
        self._expect(closing)

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self._decode(self._text, self._position)
                # A number near the end of the text may go on in the next chunk.
                if len(self._text) - end > 2 or not self._read_more():
                    self._position = end
                    return value
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16
                if not may_be_cut or not self._read_more():
                    raise self._broken(error.msg, error.pos) from error
            except (ValueError, RecursionError) as error:
                raise self._broken(str(error), self._position) from error

    def _peek(self) -> str:
        """The next character that is not a space, or '' at the end of the file."""
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._read_more():
                return ""
        self._position = found.start()
        return found[0]

    def _expect(self, character: str) -> None:
        if (found := self._peek()) != character:
            raise self._broken(f"expected '{character}'" if found else "the file ends too soon", self._position)
        self._position += 1

    def _read_more(self) -> bool:
        check_row_length(unread := len(self._text) - self._position)
        if more := self._file.read(max(_CHUNK, unread)):
            self._lines_before += self._text.count("\n", 0, self._position)
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)

    def _broken(self, reason: str, position: int) -> PostmoodError:
        line = self._lines_before + self._text.count("\n", 0, position) + 1
        return PostmoodError(f"{self._path}, line {line}: not valid JSON ({reason})")
