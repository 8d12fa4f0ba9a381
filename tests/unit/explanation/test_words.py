import pytest

from postmood.explanation.words import Words
from postmood.preprocess.tokens import Tokens


def words_of(text, most_characters=10**6):
    return Words.read_by(lambda start: Tokens([], len(start) > most_characters, 0), text)


def spelled(words):
    return [word.text for word in words.weighted([{}] * len(words))]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("RT @a: don't go!! #BestDay https://example.org/x @b", ["don't", "go", "!!", "#BestDay", "@b"]),
        ("ok👩‍👩‍👧👍🏽🇧🇩 :)", ["ok", "👩‍👩‍👧", "👍🏽", "🇧🇩", ":)"]),
        ("র\u200d্যাব কোথায়।", ["র\u200d্যাব", "কোথায়", "।"]),
        ("fish &amp; chips", ["fish", "&amp;", "chips"]),
        ("このコーヒー最高ok", ["この", "コーヒー", "最", "高", "ok"]),
    ],
)
def test_words_and_emoji_stay_whole(text, words):
    assert spelled(words_of(text)) == words


def test_words_past_what_the_model_reads_are_not_explained():
    assert spelled(words_of("one two three four five", most_characters=9)) == ["one", "two", "three"]


@pytest.mark.parametrize(
    ("word", "count", "lengths"), [("a", 100, [100]), ("a", 101, [51, 50]), ("a" * 99, 25, [10, 10, 5])]
)
def test_passages_keep_to_both_limits_and_lose_no_word(word, count, lengths):
    assert [len(spelled(passage)) for passage in words_of(f"{word} " * count).passages()] == lengths
