import pytest
from PIL import Image

from benchmarks.word_f1 import word_f1
from loadtest.workload import load_posts
from tests.helpers import EXAMPLES, encoded, picture


@pytest.fixture
def read(pipeline):
    return lambda image: pipeline.predict(encoded(image)).ocr_text


def test_outlined_meme_text(pipeline):
    assert pipeline.predict(EXAMPLES / "storm.jpg").ocr_text == "I HATE MONDAYS\nEVERYTHING IS AWFUL"


@pytest.mark.parametrize("degrees", [-90, -50, -25, 0, 12, 35, 60])
def test_tilted_lines_are_read_in_order(read, degrees):
    image = picture((600, 600), {(130, 220): "First comes this line", (130, 290): "and then the second"}, 36)
    tilted = image.rotate(degrees, Image.BICUBIC, fillcolor="white")
    assert read(tilted) == "First comes this line\nand then the second"


def test_panels_are_read_one_after_the_other(read):
    lines = {(120, 10): "A title across both of the panels", (20, 150): "left top", (20, 195): "left bottom"}
    lines |= {(400, 150): "right top", (400, 195): "right bottom"}
    assert read(picture((640, 300), lines)).splitlines() == list(lines.values())


def test_a_tall_screenshot_loses_and_repeats_no_line(read):
    lines = {(20, 30 + 107 * number): f"Message number {number} of the thread" for number in range(60)}
    assert read(picture((800, 6500), lines, 22)).splitlines() == list(lines.values())


def test_small_print_in_a_desktop_screenshot(read):
    assert read(picture((1920, 1080), {(900, 500): "Small print is still read"}, 16)) == "Small print is still read"


@pytest.mark.parametrize("size", [(1, 1), (48, 48), (3, 2000), (40_000, 20), (600, 450)])
def test_no_text_at_any_size(read, size):
    assert read(Image.new("RGB", size, "teal")) == ""


def test_word_f1_on_real_memes(pipeline, real_data):
    memes = load_posts(real_data / "meme-ocr" / "transcripts.jsonl")
    read = [result.ocr_text for result in pipeline.predict_many(memes)]
    assert word_f1(read, [meme.text for meme in memes]) >= 0.89
