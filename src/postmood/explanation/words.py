"""A text's words, as the things that LIME leaves out."""

from bisect import bisect_left
from collections.abc import Callable

import regex

from postmood.core.stages import Array
from postmood.explanation.result import ByLabel, Word
from postmood.preprocess.text import ENTITY, RETWEET_PREFIX, URL, clean_text
from postmood.preprocess.tokens import Tokens

_EMOJI_START = r"(?:[\p{Extended_Pictographic}\p{Regional_Indicator}]|[0-9#*]\ufe0f?\u20e3)"
# Unlike that of `re`, this \w has the vowel signs and joiners inside Bengali words.
_WORD = regex.compile(
    "|".join(
        [
            RETWEET_PREFIX.pattern,
            f"(?i:{URL.pattern})",
            ENTITY.pattern,
            rf"(?={_EMOJI_START})\X",
            r"[:;]-?[DPp]\b",
            r"[@#]?\w+(?:['\u2019]\w+)*",
            rf"(?:(?!{_EMOJI_START}|[@#&]\w|&#)[^\w\s])+",
        ]
    )
)


class Words:
    """The distinct words that the model reads. Links, and whatever lies past its last token, are not among them."""

    def __init__(self, text: str, tokenize: Callable[[str], Tokens]) -> None:
        self._text = text
        found = list(_WORD.finditer(text))
        last = bisect_left(found, True, key=lambda match: tokenize(text[: match.end()]).was_cut)
        self._matches = [match for match in found[: last + 1] if clean_text(match[0])]
        self._numbers = {word: n for n, word in enumerate(dict.fromkeys(match[0] for match in self._matches))}

    def __len__(self) -> int:
        return len(self._numbers)

    def only(self, kept: Array) -> str:
        parts, position = [], 0
        for match in self._matches:
            parts += [self._text[position : match.start()], match[0] if kept[self._numbers[match[0]]] else " "]
            position = match.end()
        return "".join(parts)

    def weighted(self, weights: list[ByLabel]) -> list[Word]:
        return [Word(match[0], *match.span(), weights[self._numbers[match[0]]]) for match in self._matches]
