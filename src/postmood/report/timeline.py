"""Counting labels over time, from dates written in any usual way."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from dateutil import parser

from postmood.core.errors import PostmoodError
from postmood.files import names
from postmood.files.cells import is_blank
from postmood.files.columns import listed
from postmood.files.names import Record, key_of_name, words_of_name

DAY_FIRST, MONTH_FIRST = ORDERS = ("day-first", "month-first")
_MOST_PERIODS = 62
_YEARS = range(1990, 2100)
_DATE_WORDS = {"date", "time", "timestamp", "created", "published", "posted"}
_IN_EITHER_ORDER = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b(.*)")
_UNIX_TIME = re.compile(r"(\d{9,10})(\d{3})?(\.\d+)?")

# Each unit has the start of the period that holds a time, the period's longest length, and how it is written.
_UNITS: dict[str, tuple[Callable[[datetime], datetime], timedelta, str]] = {
    "hour": (lambda time: time, timedelta(hours=1), "%d %b %H:00"),
    "day": (lambda time: time.replace(hour=0), timedelta(1), "%d %b %Y"),
    "week": (lambda time: time.replace(hour=0) - timedelta(time.weekday()), timedelta(7), "%d %b %Y"),
    "month": (lambda time: time.replace(day=1, hour=0), timedelta(31), "%b %Y"),
    "year": (lambda time: time.replace(month=1, day=1, hour=0), timedelta(366), "%Y"),
}


@dataclass(frozen=True)
class Course:
    unit: str
    periods: list[tuple[str, Counter[str]]]
    """Every period from the first to the last, with its name and its count of each label."""
    undated: int

    @property
    def busiest(self) -> int:
        return max(counts.total() for _, counts in self.periods)


class Timeline:
    """01/02/2026 may be in either order, so it counts under both until the file's other dates settle it."""

    def __init__(self, column: str | None = None, order: str | None = None) -> None:
        self.column, self._posts = column, 0
        self._hours: dict[str, dict[datetime, Counter[str]]] = {
            one: defaultdict(Counter) for one in ([order] if order else ORDERS)
        }
        self._columns_seen: dict[str, None] = {}
        self.is_utc = False

    def add(self, row: Record, label: str) -> None:
        self._posts += 1
        if self.column not in self._columns_seen:
            self._columns_seen |= dict.fromkeys(row)
        if self.column is None:
            self.column = _date_column(row)
        if self.column is not None and not is_blank(cell := row.get(self.column)):
            for order, time in _times(cell).items():
                if time and order in self._hours:
                    self.is_utc |= bool(time.tzinfo)
                    time = time.astimezone(UTC) if time.tzinfo else time
                    self._hours[order][datetime(time.year, time.month, time.day, time.hour)][label] += 1

    def course(self) -> Course | None:
        if self.column and self._posts and self.column not in self._columns_seen:
            raise PostmoodError(f"the results have no column '{self.column}', only {listed(self._columns_seen)}")
        hours, *others = sorted(self._hours.values(), key=_total, reverse=True)
        if any(_total(other) == _total(hours) and other != hours for other in others):
            raise PostmoodError(
                f"the dates in '{self.column}' can be read with the day or the month first; "
                f"pass --date-order {DAY_FIRST} or --date-order {MONTH_FIRST}"
            )
        if not hours:
            return None
        first, last = min(hours), max(hours)
        units = list(_UNITS)[not any(hour.hour for hour in hours) :]  # Dates with no times have no hours to show.
        unit = next((unit for unit in units if last - first < _MOST_PERIODS * _UNITS[unit][1]), "year")
        start_of, length, pattern = _UNITS[unit]
        periods: dict[datetime, Counter[str]] = {(start := start_of(first)): Counter()}
        while (start := start_of(start + length)) <= last:
            periods[start] = Counter()
        for hour, counts in hours.items():
            periods[start_of(hour)] += counts
        named = [(start.strftime(pattern).lstrip("0"), counts) for start, counts in periods.items()]
        return Course(unit, named, self._posts - _total(hours))


def _total(hours: dict[datetime, Counter[str]]) -> int:
    return sum(counts.total() for counts in hours.values())


def _date_column(row: Record) -> str | None:
    usual = [name for key in names.DATES for name in row if key_of_name(name) == key]
    words = {name: set(words_of_name(name)) for name in row}
    others = [name for name in row if words[name] & _DATE_WORDS and not words[name] & names.OTHERS_WORDS]
    return next((name for name in usual + others if any(_times(row[name]).values())), None)


def _times(cell: object) -> dict[str, datetime | None]:
    """The time under each order of day and month."""
    text = str(cell).strip()[:80]
    if found := _IN_EITHER_ORDER.fullmatch(text):
        first, second, year, rest = found.groups()
        year = year if len(year) == 4 else f"20{year}"
        days = {DAY_FIRST: (second, first), MONTH_FIRST: (first, second)}
        return {
            order: _time(f"{year}-{month:0>2}-{day:0>2}{rest}") if int(month) <= 12 else None
            for order, (month, day) in days.items()
        }
    return dict.fromkeys(ORDERS, _time(text))


def _time(text: str) -> datetime | None:
    for parse in (_from_unix_time, datetime.fromisoformat, _from_words):
        with suppress(ValueError, OverflowError):
            time = parse(text)
            time.utcoffset()  # This raises for an impossible zone.
            return time if time.year in _YEARS else None
    return None


def _from_unix_time(text: str) -> datetime:
    if not (found := _UNIX_TIME.fullmatch(text)):
        raise ValueError(text)
    return datetime.fromtimestamp(int(found[1]), UTC)


def _from_words(text: str) -> datetime:
    # The parser takes almost any number for a date, so a year must be there, with something beside it.
    if not re.search(r"\b\d{4}[-/. ]\d\d?\b|[a-z].*\b\d{4}\b", text, re.IGNORECASE):
        raise ValueError(text)
    with warnings.catch_warnings(action="ignore"):  # It warns of a zone's name that it lacks, and keeps the local time.
        return parser.parse(text, default=datetime(1, 1, 1))
