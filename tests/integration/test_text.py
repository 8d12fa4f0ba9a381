import pytest

from postmood.preprocess.text import clean_text
from postmood.preprocess.tokens import OCR_TOKEN_ID, TextTokenizer

CLS, SEP = 101, 102


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("so good😍😡", "so good smiling face with heart-eyes enraged face"),
        ("👍🏽 ❤️", "thumbs up red heart"),
        ("fish &amp; chips &lt;3 &#128077;", "fish & chips <3 thumbs up"),
        ("R&notes &copyright", "R&notes &copyright"),
        ("see https://t.co/a?b=1&amp;c=2 or www.example.org now", "see or now"),
        ("awww.so cute", "awww.so cute"),
        ("RT @some_one: hi @Other, mail me@example.org", "hi @user, mail me@example.org"),
        ("#BestDayEver #NYCLife #LOL", "#Best Day Ever #NYC Life #LOL"),
        ("\U0001d4f5\U0001d4f8\U0001d4ff\U0001d4ee cafe\u0301 don\u2019t", "love café don't"),
        ("\ufeff a\t\u00a0b\r\n\u2003c\u200bd\x00 ", "a b c d"),
        ("র\u200d্যাব", "র\u200d্যাব"),
        ("what ? no\n! well , so :) ভালো ।", "what? no! well, so :) ভালো।"),
    ],
)
def test_cleaning(raw, clean):
    assert clean_text(raw) == clean


@pytest.fixture(scope="module")
def tokenize(network):
    return TextTokenizer(network.tokenizer_json(), text_length=16)


def test_the_ocr_token_starts_ocr_text_and_stands_in_for_none(tokenize):
    words = tokenize("good morning").ids.tolist()[1:-1]
    assert tokenize("good morning", is_ocr=True).ids.tolist() == [CLS, OCR_TOKEN_ID, *words, SEP]
    assert tokenize("", is_ocr=True).ids.tolist() == [CLS, OCR_TOKEN_ID, SEP]


def test_typed_special_tokens_stay_text(tokenize):
    inner = tokenize("<ocr> [SEP] [CLS]").ids.tolist()[1:-1]
    assert inner and not {OCR_TOKEN_ID, CLS, SEP} & set(inner)


def test_emoji_are_never_unknown_tokens(tokenize):
    assert tokenize("😍").unknown_share == 1
    assert tokenize(clean_text("😍🥲🇧🇩👨‍👩‍👧")).unknown_share == 0


@pytest.mark.parametrize(("is_ocr", "room"), [(False, 14), (True, 13)])
def test_long_text_is_cut_and_says_so(tokenize, is_ocr, room):
    fits, cut = tokenize("a " * room, is_ocr=is_ocr), tokenize("a " * (room + 1), is_ocr=is_ocr)
    assert (fits.was_cut, cut.was_cut) == (False, True)
    assert cut.ids.tolist() == fits.ids.tolist()
    assert (len(cut.ids), cut.ids[-1]) == (16, SEP)
