"""A text's words, as the things that LIME leaves out."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence

import regex

from postmood.core.stages import Array
from postmood.explanation.result import ByLabel, Word
from postmood.preprocess.text import ENTITY, RETWEET_PREFIX, URL, clean_text
from postmood.preprocess.tokens import Tokens

PASSAGE_WORDS, PASSAGE_CHARACTERS = 100, 1000
"""The most that is weighed of one text. Each sample of a longer one would take many windows to judge."""

_EMOJI_START = r"(?:[\p{Extended_Pictographic}\p{Regional_Indicator}]|[0-9#*]\ufe0f?\u20e3)"
# Unlike that of `re`, this \w has the vowel signs and joiners inside Bengali words.
_LETTER = r"[^\W\p{Han}\p{Hiragana}\p{Katakana}]"
_WORD = regex.compile(
    "|".join(
        [
            RETWEET_PREFIX.pattern,
            f"(?i:{URL.pattern})",
            ENTITY.pattern,
            rf"(?={_EMOJI_START})\X",
            r"[:;]-?[DPp]\b",
            r"[@#]\w+",
            # Chinese and Japanese put no spaces between words.
            r"\p{Han}|\p{Hiragana}+|\p{Katakana}[\p{Katakana}\u30fc]*",
            rf"{_LETTER}+(?:['\u2019]{_LETTER}+)*",
            rf"(?:(?!{_EMOJI_START}|[@#&]\w|&#)[^\w\s])+",
        ]
    )
)


class Words:
    """Some of a text's words. Each distinct one is a part that can be left out."""

    def __init__(self, text: str, matches: Sequence[regex.Match[str]]) -> None:
        self._text, self._matches = text, matches
        self._numbers = {word: n for n, word in enumerate(dict.fromkeys(match[0] for match in matches))}

    @classmethod
    def read_by(cls, tokenize: Callable[[str], Tokens], text: str) -> "Words":
        """The words that a model reads. Links, and whatever lies past its last token, are not among them."""
        found = list(_WORD.finditer(text))
        if tokenize(text).was_cut:
            del found[bisect_left(found, True, key=lambda match: tokenize(text[: match.end()]).was_cut) + 1 :]
        counted = {word for word in {match[0] for match in found} if clean_text(word)}
        return cls(text, [match for match in found if match[0] in counted])

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def text(self) -> str:
        return self._text[self._matches[0].start() : self._matches[-1].end()]

    def passages(self) -> list["Words"]:
        """The words in runs of about equal length, each within the limits."""
        length = math.ceil(len(self._matches) / math.ceil(len(self._matches) / PASSAGE_WORDS))
        runs: list[list[regex.Match[str]]] = []
        for match in self._matches:
            if not runs or len(runs[-1]) == length or match.end() - runs[-1][0].start() > PASSAGE_CHARACTERS:
                runs.append([])
            runs[-1].append(match)
        return [Words(self._text, run) for run in runs]

    def only(self, kept: Array) -> str:
        parts, position = [], self._matches[0].start()
        for match in self._matches:
            parts += [self._text[position : match.start()], match[0] if kept[self._numbers[match[0]]] else " "]
            position = match.end()
        return "".join(parts)

    def weighted(self, weights: list[ByLabel]) -> list[Word]:
        return [Word(match[0], *match.span(), weights[self._numbers[match[0]]]) for match in self._matches]
