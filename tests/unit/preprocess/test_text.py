import pytest

from postmood.preprocess.text import clean_text


@pytest.mark.parametrize("format_version", [1, 2])
@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("fish &amp; chips &lt;3", "fish & chips <3"),
        ("R&notes &copyright", "R&notes &copyright"),
        ("see https://t.co/a?b=1&amp;c=2 or www.example.org now", "see or now"),
        ("awww.so cute", "awww.so cute"),
        ("RT @some_one: hi @Other, mail me@example.org", "hi @user, mail me@example.org"),
        ("#BestDayEver", "#Best Day Ever"),
        ("\U0001d4f5\U0001d4f8\U0001d4ff\U0001d4ee cafe\u0301 don\u2019t", "love café don't"),
        ("\ufeff a\t\u00a0b\r\n\u2003c\u200bd\x00 ", "a b c d"),
        ("র\u200d্যাব", "র\u200d্যাব"),
        ("what ? no\n! well , so :D ভালো ।", "what? no! well, so :D ভালো।"),
        ("NÃo, São Paulo é ótimo", "NÃo, São Paulo é ótimo"),
    ],
)
def test_what_every_format_cleans_alike(raw, clean, format_version):
    assert clean_text(raw, format_version) == clean


@pytest.mark.parametrize(
    ("raw", "first", "second"),
    [
        (
            "good😍😡",
            "good smiling face with heart-eyes enraged face",
            "good 😍 smiling face with heart-eyes 😡 enraged face",
        ),
        ("👍🏽👍 ❤️ &#128077;", "thumbs up thumbs up red heart thumbs up", "👍 thumbs up ❤ red heart 👍 thumbs up"),
        ("🤦\u200d♂️🇧🇩", "man facepalming Bangladesh", "🤦\u200d♂ man facepalming 🇧🇩 Bangladesh"),
        ("I HATE it #NYCLife", "I HATE it #NYC Life", "I hate it #nyc Life"),
        ("it`s the cafÃ©", "it`s the cafÃ copyright", "it's the café"),
        (r"so \xf0\x9f\x98\xa1", r"so \xf0\x9f\x98\xa1", "so 😡 enraged face"),
        (r"so \u00f0\u009f\u0098\u00a1", r"so \u00f0\u009f\u0098\u00a1", "so 😡 enraged face"),
        ("so \u00f0\u009f\u0098\u00a1", "so ð¡", "so 😡 enraged face"),
    ],
)
def test_where_the_formats_differ(raw, first, second):
    assert (clean_text(raw, 1), clean_text(raw, 2)) == (first, second)
