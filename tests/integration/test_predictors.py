"""What `Pipeline` and `Client` must both do."""

from dataclasses import replace

import pytest
from PIL import Image

from benchmarks.word_f1 import word_f1
from postmood import Failure, Post, PostError
from tests.helpers import EXAMPLES, encoded, largest_difference, picture
from tests.posted_images import POSTED_IMAGES, WORDS

SUNNY = EXAMPLES / "sunny.jpg"


@pytest.fixture(params=["pipeline", "client", "http_client"])
def predictor(request):
    return request.getfixturevalue(request.param)


def test_a_result(predictor):
    result = predictor.predict(SUNNY, "what a wonderful day", id="a").to_dict()
    probabilities = result.pop("probabilities")
    assert list(probabilities) == ["positive", "neutral", "negative"]
    for shares in (probabilities, result.pop("image_alone"), result.pop("text_alone")):
        assert sum(shares.values()) == pytest.approx(1) and shares["positive"] > 0.5
    ocr_text = "BEST DAY EVER\nLIFE IS BEAUTIFUL"
    assert result == {"id": "a", "label": "positive", "ocr_text": ocr_text, "model": "base", "warnings": []}


@pytest.mark.parametrize(
    ("post", "label"),
    [
        ({"text": "I love this, thank you so much!"}, "positive"),
        ({"text": "The meeting is at 3 pm on Tuesday in room 12"}, "neutral"),
        ({"text": "I am so sad and lonely"}, "negative"),
        ({"text": "my day 😍"}, "positive"),
        ({"text": "my day 😢"}, "negative"),
        ({"ocr_text": "I am so sad and lonely"}, "negative"),
        ({"image": SUNNY}, "positive"),
        ({"image": EXAMPLES / "storm.jpg"}, "negative"),
    ],
)
def test_one_modality_is_enough(predictor, post, label):
    assert predictor.predict(**post).label == label


def test_ocr_text_stands_in_for_ocr(predictor):
    read = predictor.predict(SUNNY)
    assert predictor.predict(SUNNY.read_bytes(), ocr_text=read.ocr_text) == read
    none, other = predictor.predict(SUNNY, ocr_text=""), predictor.predict(SUNNY, ocr_text="death and misery")
    assert (none.ocr_text, other.ocr_text) == ("", "death and misery")
    assert other.probabilities["negative"] > read.probabilities["negative"]


@pytest.mark.parametrize("name", POSTED_IMAGES)
def test_images_as_people_post_them(predictor, name):
    result = predictor.predict(POSTED_IMAGES[name](), "what a wonderful day")
    assert (result.label, result.ocr_text) == ("positive", WORDS)


def test_a_thumbnail_and_a_sliver_get_an_answer(predictor):
    for size in ((48, 48), (1, 1), (2, 3000)):
        assert predictor.predict(encoded(Image.open(SUNNY).resize(size)), "what a wonderful day").label == "positive"


def test_a_screenshot_of_300_lines_is_read_whole(client):
    lines = {(10, 10 + 21 * number): f"Line {number}" for number in range(300)}
    result = client.predict(encoded(picture((800, 6500), lines, 16)))
    assert result.ocr_text.replace(" ", "").splitlines() == [line.replace(" ", "") for line in lines.values()]
    assert result.warnings == []


def test_warnings(predictor):
    assert predictor.predict(text="word " * 200).warnings == []
    assert predictor.predict(text="ok ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ").warnings == ["most of the text is outside the model's vocabulary"]


def test_bad_posts_fail_alone_and_order_is_kept(predictor, example_posts):
    bad = {
        "a post needs an image or some text": Post(id="empty", text=" "),
        "links and invisible characters do not count": Post(id="link", text="https://example.org"),
        "not a readable JPEG": Post(id="junk", image=b"junk", text="hi"),
        "the image is damaged": Post(id="cut", image=SUNNY.read_bytes()[:5000]),
        "No such file": Post(id="missing", image="missing.jpg"),
        "not valid UTF-8": Post(id="surrogate", text="a\ud800"),
        "the limit is 100,000": Post(id="long", text="a" * 100_001),
        "text must be a string": Post(id="list", text=["a"]),
    }
    good = [example_posts[index % len(example_posts)] for index in range(len(bad))]
    posts = [post for pair in zip(bad.values(), good, strict=True) for post in pair]
    outcomes = list(predictor.predict_many(posts))
    assert [outcome.id for outcome in outcomes] == [post.id for post in posts]
    for cause, outcome in zip(bad, outcomes[::2], strict=True):
        assert isinstance(outcome, Failure) and cause in outcome.error
    assert largest_difference(outcomes[1::2], [predictor.predict(post.image, post.text) for post in good]) < 1e-5
    with pytest.raises(PostError, match="needs an image or some text"):
        predictor.predict()


@pytest.mark.parametrize("name", ["pipeline", "fp32_pipeline"])
def test_neighbours_change_no_result(request, example_posts, name):
    pipeline = request.getfixturevalue(name)
    posts = [*example_posts, Post(text="long neighbour " * 40), *example_posts]
    together, alone = pipeline.predict_batch(posts), list(pipeline.predict_many(posts))
    assert [result.ocr_text for result in together] == [result.ocr_text for result in alone]
    assert largest_difference(together, alone) < 1e-5


def test_int8_stays_close_to_fp32(pipeline, fp32_pipeline, real_posts):
    posts = real_posts[:60]
    exact = list(fp32_pipeline.predict_many(posts))
    same_words = [replace(post, ocr_text=result.ocr_text) for post, result in zip(posts, exact, strict=True)]
    assert largest_difference(list(pipeline.predict_many(same_words)), exact) < 0.1
    assert word_f1((one.ocr_text for one in pipeline.predict_many(posts)), (one.ocr_text for one in exact)) > 0.85
