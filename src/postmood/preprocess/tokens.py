"""Clean text to token ids, in windows of the model's length."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from postmood.core.checkpoint import Manifest
from postmood.core.stages import Array
from postmood.preprocess.unigram import PACKED_FIELD, PackedUnigram

OCR_TOKEN_ID = -1
"""`<ocr>` is outside every vocabulary, so nothing that a user types can become it."""
MAX_WINDOWS = 400
"""Enough for English prose of the greatest length that a post may have."""
# Windows overlap by this share, so that a phrase which one of them cuts is whole in the next.
_OVERLAP = 1 / 8
# A long text is tokenized a passage at a time. The library holds up every other thread while it works, and what lies
# past the last window needs no tokens.
_PASSAGE = re.compile(r".{1,4000}\S*", re.DOTALL)


@dataclass(frozen=True)
class Tokens:
    windows: list[Array]
    """All are equally long."""
    was_cut: bool
    unknown_share: float

    @property
    def ids(self) -> Array:
        return np.concatenate(self.windows)


class TextTokenizer:
    def __init__(self, tokenizer_json: str, manifest: Manifest) -> None:
        """`tokenizer_json` is in the tokenizers library's format, or as `unigram.packed` leaves it."""
        vocabulary = None
        if f'"{PACKED_FIELD}": {{' in tokenizer_json:
            fields = json.loads(tokenizer_json)
            vocabulary = fields.pop(PACKED_FIELD)
            tokenizer_json = json.dumps(fields)
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        self._unigram = PackedUnigram(self._tokenizer, vocabulary) if vocabulary else None
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # A typed "[SEP]" stays text.
        framed = self._tokenizer.encode("a")
        start = framed.special_tokens_mask.index(0)
        self._opening, self._closing = framed.ids[:start], framed.ids[start + framed.special_tokens_mask.count(0) :]
        self._unknown_id = self._tokenizer.token_to_id(getattr(self._tokenizer.model, "unk_token", None) or "<unk>")
        self._manifest = manifest

    def __call__(self, text: str, *, is_ocr: bool = False) -> Tokens:
        opening = self._opening + [OCR_TOKEN_ID] * (is_ocr and self._manifest.ocr_token)
        room = self._manifest.text_length - len(opening) - len(self._closing)
        overlap = int(room * _OVERLAP)
        most_windows = 1 if self._manifest.format_version == 1 else MAX_WINDOWS
        most_ids, unknown, read = most_windows * (room - overlap) + overlap, 0, 0
        all_ids: list[int] = []
        for passage in _PASSAGE.findall(text):
            new_ids, new_unknown = self._unigram.encode(passage) if self._unigram else self._encode(passage)
            all_ids += new_ids
            unknown, read = unknown + new_unknown, read + len(passage)
            if len(all_ids) > most_ids:
                break
        ids = all_ids[:most_ids]
        # Windows of one length leave no short last one to be judged without its context.
        count = max(1, math.ceil((len(ids) - overlap) / (room - overlap)))
        length = math.ceil((len(ids) + (count - 1) * overlap) / count)
        starts = np.linspace(0, len(ids) - length, count).round().astype(int)
        windows = [np.array(opening + ids[start : start + length] + self._closing, np.int32) for start in starts]
        return Tokens(windows, len(all_ids) > len(ids), unknown / max(read, 1))

    def _encode(self, text: str) -> tuple[list[int], int]:
        """The text's ids, and how many of its characters are outside the vocabulary."""
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        if self._unknown_id not in (ids := encoding.ids):
            return ids, 0
        spans = zip(ids, encoding.offsets, strict=True)  # One unknown token stands for a whole run of characters.
        return ids, sum(end - start for token, (start, end) in spans if token == self._unknown_id)


def tokenizer_for(tokenizer_json: str | None, manifest: Manifest) -> Callable[..., Tokens]:
    """A model with no text encoder gets one blank token, whatever the text."""
    if tokenizer_json is None:
        return lambda text, is_ocr=False: Tokens([np.zeros(1, np.int32)], False, 0)
    return TextTokenizer(tokenizer_json, manifest)
