"""Clean text to token ids."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from postmood.core.stages import Array

OCR_TOKEN_ID = -1
"""`<ocr>` is outside every vocabulary, so nothing that a user types can become it."""


@dataclass(frozen=True)
class Tokens:
    ids: Array
    was_cut: bool
    unknown_share: float


class TextTokenizer:
    def __init__(self, tokenizer_json: str, text_length: int) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # a typed "[SEP]" stays text
        self._room = text_length - self._tokenizer.num_special_tokens_to_add(False)
        self._ocr_position = self._tokenizer.encode("a").special_tokens_mask.index(0)
        self._unknown_id = self._tokenizer.token_to_id(getattr(self._tokenizer.model, "unk_token", None) or "<unk>")

    def __call__(self, text: str, *, is_ocr: bool = False) -> Tokens:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        room = self._room - is_ocr
        was_cut = len(encoding) > room
        encoding.truncate(room)
        ids = self._tokenizer.post_process(encoding).ids
        if is_ocr:
            ids.insert(self._ocr_position, OCR_TOKEN_ID)
        unknown = sum(token == self._unknown_id for token in ids)
        return Tokens(np.array(ids, np.int32), was_cut, unknown / max(len(encoding), 1))


def tokenizer_for(tokenizer_json: str | None, text_length: int) -> Callable[..., Tokens]:
    """A model with no text encoder gets one blank token, whatever the text."""
    if tokenizer_json is None:
        return lambda text, is_ocr=False: Tokens(np.zeros(1, np.int32), False, 0)
    return TextTokenizer(tokenizer_json, text_length)
