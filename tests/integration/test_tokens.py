from dataclasses import replace

import pytest

from postmood.preprocess.text import clean_text
from postmood.preprocess.tokens import MAX_WINDOWS, OCR_TOKEN_ID, TextTokenizer

START, END = 0, 2


@pytest.fixture(scope="module")
def tokenizer(network):
    return lambda **changes: TextTokenizer(
        network.tokenizer_json(), replace(network.manifest, text_length=18, **changes)
    )


def test_the_papers_ocr_token_starts_ocr_text_and_stands_in_for_none(tokenizer):
    tokenize = tokenizer(ocr_token=True)
    words = tokenize("good morning").ids.tolist()[1:-1]
    assert tokenize("good morning", is_ocr=True).ids.tolist() == [START, OCR_TOKEN_ID, *words, END]
    assert tokenize("", is_ocr=True).ids.tolist() == [START, OCR_TOKEN_ID, END]


def test_a_typed_ocr_token_stays_text(tokenizer):
    inner = tokenizer(ocr_token=True)("<ocr>").ids.tolist()[1:-1]
    assert len(inner) > 1 and OCR_TOKEN_ID not in inner


def test_an_emoji_that_the_vocabulary_lacks_is_read_by_its_name(base_tokenizer):
    assert base_tokenizer("🫠🫠").unknown_share > 0.5 > base_tokenizer(clean_text("🫠🫠")).unknown_share


def test_windows_overlap_and_hold_the_whole_text(tokenizer, base_tokenizer):
    tokenize, text = tokenizer(), " ".join(map(str, range(40)))
    ids = base_tokenizer(text).ids.tolist()[1:-1]
    assert [window.tolist() for window in tokenize(text).windows] == [
        [START, *ids[start : start + 15], END] for start in (0, 12, 25)
    ]
    assert not tokenize(text).was_cut
    endless = tokenize("a " * 16 * MAX_WINDOWS)
    assert endless.was_cut and [len(window) for window in endless.windows] == [18] * MAX_WINDOWS


@pytest.mark.parametrize(("is_ocr", "room"), [(False, 16), (True, 15)])
def test_format_1_cuts_a_long_text_and_says_so(tokenizer, is_ocr, room):
    tokenize = tokenizer(format_version=1, ocr_token=True)
    fits, cut = tokenize("a " * room, is_ocr=is_ocr), tokenize("a " * (room + 1), is_ocr=is_ocr)
    assert (fits.was_cut, cut.was_cut) == (False, True)
    assert cut.ids.tolist() == fits.ids.tolist()
    assert (len(cut.ids), cut.ids[-1]) == (18, END)
