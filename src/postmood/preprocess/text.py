"""Text cleaning. Checkpoints depend on it: a change of behaviour needs a new checkpoint format."""

import html
import re
import unicodedata
from functools import cache, lru_cache
from threading import Lock
from typing import Any

import emoji
import ftfy
import regex

from postmood.core.checkpoint import FORMAT_VERSION

# Only with its semicolon: a bare "&not" or "&copy" is usually the start of a word.
ENTITY = re.compile(r"&#?\w{1,32};")
URL = re.compile(r"(?:https?://|\bwww\.|\bpic\.twitter\.com/)[!-~]*", re.IGNORECASE)
RETWEET_PREFIX = re.compile(r"^\s*RT\s+@\w+:?")
_MENTION = re.compile(r"(?<!\w)@\w+", re.ASCII)
_HASHTAG = re.compile(r"#[\w\u0980-\u09ff]+")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_")
# In MemoSen such a space hints at a caption's label. No picture shows it reliably.
_SPACE_BEFORE_PUNCTUATION = re.compile(" (?=[?!,\u0964])")
_ESCAPED_BYTES = re.compile(r"(?:\\(?:x|u00)[89a-fA-F][0-9a-fA-F]){2,}")
# One emoji with its repeats, which say no more than it does.
_EMOJI = regex.compile(r"(\p{Regional_Indicator}{2}|\p{ExtPict}(?:\u200d\p{ExtPict}){0,3})\1*(?!\u200d\p{ExtPict})")
_SKIN_TONE = re.compile("[\U0001f3fb-\U0001f3ff]")
# Zero-width joiners stay: they change the spelling of Bengali and Persian words.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200e\u200f\u202a-\u202e\u2060-\u2069\ufe0e\ufe0f\ufeff]"
)
_BENGALI_WORD = re.compile("[\u0980-\u09ff][\u0980-\u09ff\u200c\u200d]{0,63}")
_NORMALISING = Lock()  # the normaliser keeps the word that it is working on in itself
_PLAIN_FORMS = str.maketrans("\u2018\u2019\u201c\u201d\u200b", "''\"\" ")


@lru_cache(64)  # A post's checks and its model all ask for the same text.
def clean_text(text: str, format_version: int = FORMAT_VERSION) -> str:
    is_format_1 = format_version == 1
    text = ENTITY.sub(lambda match: html.unescape(match[0]), text)
    if not is_format_1:
        text = _repaired(text)
    if not text.isascii():
        text = _SKIN_TONE.sub("", text)
        text = emoji.replace_emoji(text, _emoji_name) if is_format_1 else _with_emoji_names(text)
        text = _BENGALI_WORD.sub(lambda match: _normalised_bengali(match[0]), text)
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_FORMS)
    text = URL.sub(" ", _INVISIBLE.sub("", text))
    text = _MENTION.sub("@user", RETWEET_PREFIX.sub("", text))
    words = _HASHTAG.sub(lambda match: _WORD_START.sub(" ", match[0]), text).split()
    return _SPACE_BEFORE_PUNCTUATION.sub("", " ".join(words if is_format_1 else map(_without_shouting, words)))


def without_emoji(text: str) -> str:
    return _EMOJI.sub(" ", text)


def _repaired(text: str) -> str:
    """Undo what exports do to UTF-8, which is to escape or decode each byte on its own."""
    text = _ESCAPED_BYTES.sub(lambda match: ftfy.fixes.decode_escapes(match[0]), text).replace("`", "'")
    return text if text.isascii() else ftfy.fix_encoding(text)


def _without_shouting(word: str) -> str:
    """A cased tokenizer breaks capitals into fragments, and memes and signs are written in them."""
    return word.lower() if word.isupper() and sum(map(str.isalpha, word)) > 1 else word


def _with_emoji_names(text: str) -> str:
    return _EMOJI.sub(lambda match: _named(match[1]), text.replace("\ufe0f", ""))


@lru_cache(10_000)
def _named(symbol: str) -> str:
    data = emoji.EMOJI_DATA.get(symbol)
    return f" {symbol}{_emoji_name(symbol, data)}" if data else symbol


def _emoji_name(_characters: str, data: dict[str, str]) -> str:
    return f" {data['en'].strip(':').replace('_', ' ')} "


@lru_cache(50_000)
def _normalised_bengali(word: str) -> str:
    # Old keyboards spell khanda ta with a joiner, which the library would drop.
    with _NORMALISING:
        return _bengali_normaliser()(word.replace("\u09a4\u09cd\u200d", "\u09ce"))["normalized"] or ""


@cache
def _bengali_normaliser() -> Any:
    from bnunicodenormalizer import Normalizer

    return Normalizer()
