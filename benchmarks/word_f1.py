"""OCR quality without regard to reading order."""

import re
from collections import Counter
from collections.abc import Iterable


def words_in(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", re.sub("['\u2019]", "", text.lower())))


def word_f1(read: Iterable[str], transcribed: Iterable[str]) -> float:
    """Lower-case runs of letters and digits, without apostrophes, as multisets summed over all images."""
    pairs = [(words_in(ours), words_in(theirs)) for ours, theirs in zip(read, transcribed, strict=True)]
    shared = sum((ours & theirs).total() for ours, theirs in pairs)
    return 2 * shared / sum(ours.total() + theirs.total() for ours, theirs in pairs)
