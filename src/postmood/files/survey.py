"""What each of a file's columns holds, judged from a sample of its cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from postmood.core.image_sources import is_url
from postmood.files.cells import is_blank, looks_like_image, word_count
from postmood.files.names import KNOWN, LINKS, Record, key_of_name

MAX_COLUMNS = 2000
_SAMPLED_CELLS = 500
_FLAG = re.compile(r"[-+\d.,\s]+|true|false|yes|no|photo|image|video|gif|none", re.IGNORECASE)


@dataclass
class Contents:
    """Counts of a column's sampled cells. A missing value is not sampled."""

    filled: int = 0
    flags: int = 0
    """Numbers, yes or no, and kinds of media."""
    urls: int = 0
    images: int = 0
    phrases: int = 0
    """Cells of three words or more."""
    sentences: int = 0
    """Cells of four words or more."""

    def add(self, value: object) -> None:
        self.filled += 1
        words = word_count(value) if isinstance(value, str) else 0
        self.flags += bool(_FLAG.fullmatch(value)) if isinstance(value, str) else isinstance(value, int | float)
        self.urls += is_url(value) and not words
        self.images += words < 4 and looks_like_image(value)
        self.phrases += words >= 3
        self.sentences += words >= 4


Survey = dict[str, Contents]


def surveyed(records: Iterable[Record]) -> Survey:
    """Every record is looked at, since a column may be empty or absent until the last."""
    survey: Survey = {}
    settled = set()
    for record in records:
        for name, value in record.items():
            if name in settled:
                continue
            if name not in survey:
                if len(survey) >= MAX_COLUMNS and key_of_name(name) not in KNOWN:
                    continue
                survey[name] = Contents()
            if not is_blank(value):
                contents = survey[name]
                if contents.filled < _SAMPLED_CELLS:
                    contents.add(value)
                elif contents.images or key_of_name(name) not in LINKS:
                    settled.add(name)
                else:  # A forum's first image post may come late.
                    contents.images += looks_like_image(value)
    return survey
