"""The shipped models on the posts that a new user tries, and a released checkpoint's answers."""

import json
from dataclasses import replace

import pytest

from benchmarks.trust import THEMES, screenshot
from postmood import Pipeline, Post
from tests.helpers import EXAMPLES, ROOT

DATA = ROOT / "tests" / "data"
CLEAR = {
    "Just got the keys to our first home and I could not be happier": "positive",
    "The 9:15 service leaves from platform four on weekdays": "neutral",
    "Third time this month that my parcel has been left in the rain": "negative",
}


def rows_of(name):
    return [json.loads(line) for line in (DATA / name).read_text("utf-8").splitlines()]


def labels(model, posts):
    return [result.label for result in model.predict_many(posts)]


@pytest.fixture(scope="module", params=["base", "fast", "large"])
def shipped(request):
    with Pipeline(request.param) as opened:
        yield opened


def test_everyday_posts_in_many_languages(shipped):
    rows = rows_of("everyday.jsonl")
    results = list(shipped.predict_many(Post(text=row["text"]) for row in rows))
    right = sum(result.label == row["label"] for result, row in zip(results, rows, strict=True))
    assert right / len(rows) >= (0.85 if results[0].model == "fast" else 0.9)


@pytest.mark.parametrize("theme", THEMES)
def test_a_screenshot_means_what_its_words_mean(shipped, theme):
    assert labels(shipped, [Post(image=screenshot(text, theme)) for text in CLEAR]) == list(CLEAR.values())


def test_an_unrelated_picture_does_not_turn_a_complaint(shipped):
    posts = [Post(image=EXAMPLES / "hills.jpg", text=text) for text in list(CLEAR)[::2]]
    assert labels(shipped, posts) == ["positive", "negative"]


def test_a_long_text_is_judged_by_all_of_it(pipeline):
    story = " ".join(f"Room {number} is on floor {number % 7}, beside the stairs." for number in range(60))
    verdicts = ["", "This was the worst stay of my life and I want my money back.", "I loved every minute of my stay!"]
    results = pipeline.predict_batch([Post(text=f"{story} {verdict}") for verdict in verdicts])
    assert [(result.label, result.warnings) for result in results] == [
        ("neutral", []),
        ("negative", []),
        ("positive", []),
    ]


def test_each_modality_has_its_own_verdict_and_opposite_ones_are_named(pipeline):
    image, text = EXAMPLES / "sunny.jpg", "Worst holiday ever, I want to go home"
    both, picture, words = pipeline.predict_batch([Post(image=image, text=text), Post(image=image), Post(text=text)])
    assert both.image_alone == pytest.approx(picture.probabilities, abs=1e-5)
    assert both.text_alone == pytest.approx(words.probabilities, abs=1e-5)
    assert both.warnings == ["the image alone is positive, but the text alone is negative"]
    assert picture.image_alone is words.text_alone is None
    assert pipeline.predict(image, "Best holiday ever").warnings == []


def test_bengali_answers_everyday_bengali_and_takes_it_from_base():
    texts = {"তোমাকে অনেক ভালোবাসি": "positive", "খাবারটা একদম জঘন্য ছিল": "negative", "ট্রেন সকাল দশটায় ছাড়বে": "neutral"}
    with Pipeline(["base", "bengali"]) as pipeline:
        results = pipeline.predict_batch([Post(text=text) for text in [*texts, "so happy"]])
    assert [(one.model, one.label) for one in results] == [
        *(("bengali", one) for one in texts.values()),
        ("base", "positive"),
    ]


def test_a_format_1_checkpoint_keeps_its_cleaning_and_its_answers():
    """The answers were recorded with the release that wrote the checkpoint."""
    rows = rows_of("format-1-answers.jsonl")
    posts = [Post(**row["post"]) for row in rows]
    posts = [replace(post, image=post.image and EXAMPLES / post.image) for post in posts]
    with Pipeline(DATA / "format-1", target="cpu-fp32") as pipeline:
        *results, russian = pipeline.predict_batch([*posts, Post(text="какой чудесный день")])
    for result, row in zip(results, rows, strict=True):
        assert result.probabilities == pytest.approx(row["probabilities"], abs=1e-3)
        assert set(row["warnings"]) <= set(result.warnings)
    assert "Cyrillic script" in russian.error
