"""A Unigram vocabulary, such as XLM-R's, in a form that loads quickly.

The tokenizers library takes most of a second and nearly 300 MB to index 250,000 pieces, in every process. The
sentencepiece library is lighter, but it adds scores in 32 bits and so splits some words differently. Here the
tokenizers library still normalises the text and finds its words, and each word is split with a dictionary.
"""

import base64
import json
from array import array
from functools import lru_cache
from typing import Any

from tokenizers import Tokenizer

PACKED_FIELD = "packed_unigram"
_SEPARATOR = "\0"
_UNKNOWN_PENALTY = 10.0
_LONGEST_CACHED_WORD = 32


def packed(tokenizer_json: str) -> str:
    """The tokenizer, with its vocabulary moved out of the library's sight if it is a plain Unigram one."""
    fields = json.loads(tokenizer_json)
    model = fields["model"]
    if model["type"] != "Unigram" or model.get("byte_fallback") or model["unk_id"] is None:
        return tokenizer_json
    pieces, scores = zip(*model["vocab"], strict=True)
    if _SEPARATOR in "".join(pieces) or not all(token["special"] for token in fields["added_tokens"]):
        return tokenizer_json
    vocabulary = {
        "pieces": _SEPARATOR.join(pieces),
        "scores": base64.b64encode(array("d", scores)).decode(),
        "unknown_id": model["unk_id"],
    }
    stand_in = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0]]}
    return json.dumps(fields | {"model": stand_in, "added_tokens": [], PACKED_FIELD: vocabulary})


class PackedUnigram:
    def __init__(self, tokenizer: Tokenizer, vocabulary: dict[str, Any]) -> None:
        self._normalizer, self._pre_tokenizer = tokenizer.normalizer, tokenizer.pre_tokenizer
        pieces = vocabulary["pieces"].split(_SEPARATOR)
        self._ids = dict(zip(pieces, range(len(pieces)), strict=True))
        self._scores = array("d", base64.b64decode(vocabulary["scores"]))
        self._longest_piece = max(map(len, pieces))
        self._unknown = vocabulary["unknown_id"], min(self._scores) - _UNKNOWN_PENALTY
        self._cached_split = lru_cache(20_000)(self._split)

    def encode(self, text: str) -> tuple[list[int], int]:
        """The text's ids, and how many of its characters are outside the vocabulary."""
        text = self._normalizer.normalize_str(text) if self._normalizer else text
        words = [word for word, _ in self._pre_tokenizer.pre_tokenize_str(text)] if self._pre_tokenizer else [text]
        splits = [(self._cached_split if len(word) <= _LONGEST_CACHED_WORD else self._split)(word) for word in words]
        return [token for ids, _ in splits for token in ids], sum(unknown for _, unknown in splits)

    def _split(self, word: str) -> tuple[list[int], int]:
        """The pieces with the highest total score, by Viterbi's algorithm. Of equals, the first one found wins."""
        unknown_id, unknown_score = self._unknown
        # For each prefix of the word: its best score, and the id and the start of its last piece.
        best = [(0.0, 0, 0)] + [(float("-inf"), 0, 0)] * len(word)
        for start in range(len(word)):
            for end in range(start + 1, min(start + self._longest_piece, len(word)) + 1):
                token = self._ids.get(word[start:end])
                if token is not None:
                    score = best[start][0] + self._scores[token]
                elif end == start + 1:
                    token, score = unknown_id, best[start][0] + unknown_score
                else:
                    continue
                if score > best[end][0]:
                    best[end] = score, token, start
        ids: list[int] = []
        end, unknown = len(word), 0
        while end:
            _, token, start = best[end]
            unknown += (end - start) * (token == unknown_id)
            if token != unknown_id or ids[-1:] != [unknown_id]:  # One token stands for a run of unknown characters.
                ids.append(token)
            end = start
        return ids[::-1], unknown
