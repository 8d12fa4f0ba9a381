import numpy as np
import pytest
from PIL import Image, ImageDraw
from rapidfuzz.distance import Levenshtein

from benchmarks.synthetic_memes import SCRIPTS, STYLES, draw_meme, font_for
from benchmarks.word_f1 import word_f1
from loadtest.workload import load_posts
from postmood import Post, PostmoodError
from postmood.backends.targets import CPU
from postmood.core.ocr_settings import OCR_SETTINGS, STANDARD
from postmood.inference.engine import Engine
from postmood.inference.ocr import limits
from postmood.inference.ocr.other_scripts import UNREAD_TEXT
from postmood.inference.ocr.recognition import levelled
from postmood.preprocess.images import decode_image
from postmood.preprocess.prepare import prepare
from postmood.preprocess.text import clean_text
from postmood.research.datasets.examples import Example
from postmood.research.datasets.samples import read_samples
from tests.helpers import EXAMPLES, encoded, picture


@pytest.fixture(scope="module")
def reader():
    return Engine.local_ocr(STANDARD, CPU)


@pytest.fixture
def read(reader):
    return lambda image: reader.read([decode_image(encoded(image))])[0].text


def test_outlined_meme_text(pipeline):
    assert pipeline.predict(EXAMPLES / "storm.jpg").ocr_text == "I HATE MONDAYS\nEVERYTHING IS AWFUL"


@pytest.mark.parametrize("degrees", [-90, -50, -25, 0, 12, 35, 60, 90, 135, 180])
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


@pytest.mark.parametrize("setting", OCR_SETTINGS)
@pytest.mark.parametrize("size", [(800, 1000), (1920, 1080)])
def test_a_paragraph_of_twelve_pixel_text(setting, size):
    lines = {(30, 20 + 15 * number): f"Line {number} of the terms that nobody reads" for number in range(12)}
    [reading] = Engine.local_ocr(setting, CPU).read([np.asarray(picture(size, lines, 12))])
    assert reading.text.splitlines() == list(lines.values())


def test_a_line_too_long_for_the_recogniser_is_read_in_parts(read):
    line = " ".join(f"and then comes word number {number} in the row" for number in range(6))
    assert word_f1([read(picture((2400, 100), {(10, 30): line}, 18))], [line]) > 0.95


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_meme_is_read_and_its_boxes_lie_on_its_text(reader, turns):
    upright = decode_image((EXAMPLES / "storm.jpg").read_bytes())
    turned = np.ascontiguousarray(np.rot90(upright, turns))
    expected, reading = reader.read([upright, turned])
    assert reading.text == expected.text
    for (box, _), (upright_box, _) in zip(reading.lines, expected.lines, strict=True):
        strips = levelled(turned, box, 200, 32).astype(int), levelled(upright, upright_box, 200, 32)
        assert np.abs(strips[0] - strips[1]).mean() < 1


def test_a_line_that_runs_upwards_beside_level_text(read):
    image = picture((600, 400), {(120, 100): "The level caption is longer", (120, 160): "than the other one"})
    image.paste(picture((300, 60), {(10, 10): "going upwards"}).rotate(90, expand=True), (20, 50))
    assert {"going", "upwards", "level", "caption"} <= set(read(image).split())


@pytest.mark.parametrize("script", SCRIPTS)
def test_other_scripts_are_read(reader, meme, script):
    captions = SCRIPTS[script]["captions"][12:15]
    readings = reader.read([decode_image(meme(*pair, script)) for pair in zip(captions, STYLES, strict=False)])
    read = " ".join(reading.text for reading in readings)
    assert Levenshtein.normalized_distance(clean_text(read), clean_text(" ".join(captions))) < 0.15
    assert not any(reading.warnings for reading in readings)


@pytest.mark.parametrize("turns", [1, 2])
def test_a_turned_meme_in_another_script(reader, meme, turns):
    caption = SCRIPTS["Cyrillic"]["captions"][12]
    pixels = decode_image(meme(caption, "dark on a light band", "Cyrillic"))
    assert (
        reader.read([np.ascontiguousarray(np.rot90(pixels, turns))])[0].text.lower().split() == caption.lower().split()
    )


def test_small_print_in_another_script(reader, meme):
    captions = SCRIPTS["Cyrillic"]["captions"][12::3]
    page = Image.new("RGB", (900, 600), "white")
    ImageDraw.Draw(page).text((20, 20), "\n".join(captions), "black", font_for("Noto Sans", 12))
    assert Levenshtein.normalized_distance(reader.read([np.asarray(page)])[0].text, "\n".join(captions)) < 0.15


@pytest.mark.parametrize(
    ("font", "caption"),
    [("Noto Sans Hebrew", "זה היום הכי טוב בחיים שלי"), ("Noto Sans Tamil", "இன்று கடை மூடப்பட்டுள்ளது")],
)
def test_a_script_that_no_model_reads_is_not_taken_for_another(reader, meme, font, caption):
    image = draw_meme(caption, Image.new("RGB", (9, 9), "teal"), font, "outlined")
    [reading] = reader.read([np.asarray(image)])
    assert (reading.text, reading.warnings) == ("", [UNREAD_TEXT])


def test_a_damaged_tesseract_model_is_named(meme, tmp_path, monkeypatch):
    monkeypatch.setenv("POSTMOOD_TESSDATA", str(tmp_path))
    (tmp_path / "ben.traineddata").write_text("<html>Not found</html>")
    with pytest.raises(PostmoodError, match="cannot load the model ben"):
        Engine.local_ocr(STANDARD, CPU).read([decode_image(meme(SCRIPTS["Bengali"]["captions"][12]))])


def test_text_with_no_reader_gives_a_warning_and_no_noise(meme, tmp_path, monkeypatch):
    monkeypatch.setenv("POSTMOOD_TESSDATA", str(tmp_path))
    images = [meme(known["captions"][12], script=script) for script, known in SCRIPTS.items()]
    posts = [prepare(image, b"", None) for image in ((EXAMPLES / "storm.jpg").read_bytes(), *images)]
    english, *others = Engine.local_ocr(STANDARD, CPU).fill_in(posts)
    assert english.ocr_text and not english.warnings
    for post in others:
        [warning] = post.warnings
        assert len(post.ocr_text) <= 4 and UNREAD_TEXT in warning and "apt install tesseract-ocr-ben" in warning


def test_text_past_the_limit_gives_a_warning(pipeline, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINES", 2)
    result = pipeline.predict(encoded(picture((400, 300), {(20, 20 + 70 * row): f"Row {row}" for row in range(4)})))
    assert result.ocr_text == "Row 0\nRow 1" and limits.TOO_MUCH_TEXT in result.warnings


def test_training_reads_again_when_the_readers_change_and_keeps_the_warnings(meme, tmp_path, monkeypatch):
    caption = SCRIPTS["Cyrillic"]["captions"][12]
    examples = [Example(Post(image=meme(caption, "dark on a light band", "Cyrillic")), "neutral")]
    with monkeypatch.context() as patch:
        patch.setenv("POSTMOOD_TESSDATA", str(tmp_path))
        for _ in ("read", "cached"):
            [sample], _ = read_samples(examples)
            assert UNREAD_TEXT in sample.post.warnings[0]
    [sample], _ = read_samples(examples)
    assert (sample.post.ocr_text.split()[:3], sample.post.warnings) == (caption.split()[:3], ())


@pytest.mark.parametrize("size", [(1, 1), (48, 48), (3, 2000), (40_000, 20), (600, 450)])
def test_no_text_at_any_size(read, size):
    assert read(Image.new("RGB", size, "teal")) == ""


def test_word_f1_on_real_memes(pipeline, real_data):
    memes = load_posts(real_data / "meme-ocr" / "transcripts.jsonl")
    read = [result.ocr_text for result in pipeline.predict_many(memes)]
    assert word_f1(read, [meme.text for meme in memes]) >= 0.89
