import json
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from postmood.core.checkpoint import Manifest
from postmood.preprocess.tokens import TextTokenizer
from postmood.preprocess.unigram import PACKED_FIELD, packed

MANIFEST = Manifest("any", ["yes", "no"], None, None, image_side=1, image_patches=1, text_length=16, feature_width=1)


def tokenizer(**options):
    """Scores repeat, so that many splits are equally good, and "z" is known only inside a longer piece."""
    pieces = ["".join(letters) for length in (1, 2, 3) for letters in product("▁ab", repeat=length)]
    scored = [(piece, -1.1 - number % 3) for number, piece in enumerate([*pieces, "zb", "<", "s"])]
    result = Tokenizer(models.Unigram([("<s>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *scored], 2, **options))
    result.normalizer = normalizers.Lowercase()
    result.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    result.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)])
    result.add_special_tokens(["<s>", "</s>", "<unk>"])
    return result


@given(st.lists(st.sampled_from([*"aaabbA z😀", "<s>", "<unk>", "ab" * 20])).map("".join), st.booleans())
def test_a_packed_vocabulary_gives_the_librarys_windows(text, is_ocr):
    plain = tokenizer().to_str()
    assert PACKED_FIELD in json.loads(packed(plain))
    ours, theirs = (TextTokenizer(one, MANIFEST)(text, is_ocr=is_ocr) for one in (packed(plain), plain))
    assert [list(window) for window in ours.windows] == [list(window) for window in theirs.windows]
    assert ours.unknown_share == pytest.approx(theirs.unknown_share)


def test_other_kinds_of_tokenizer_are_left_to_the_library():
    with_added_word = tokenizer()
    with_added_word.add_tokens(["word"])
    for other in (tokenizer(byte_fallback=True), with_added_word, Tokenizer(models.WordPiece({"[UNK]": 0}))):
        assert packed(other.to_str()) == other.to_str()
