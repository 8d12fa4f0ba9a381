"""Seeded property tests of decoding, OCR post-processing and the readers."""

import csv
import json
from contextlib import suppress
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from postmood import Failure, Post, PostError, PostmoodError, read_posts
from postmood.core.ocr_settings import OCR_SETTINGS, STANDARD
from postmood.core.stages import CPU_SHAPES, GPU_SHAPES, LINE_HEIGHT
from postmood.files.cells import is_blank
from postmood.inference.ocr.detection import Box, TiledImage, find_boxes
from postmood.inference.ocr.layout import in_reading_order
from postmood.inference.ocr.recognition import crop_line, decode_line
from postmood.preprocess.images import FORMATS, decode_image
from tests.helpers import encoded, picture

FILES = {name: encoded(picture((64, 40), {(2, 2): "Hi"}), name) for name in FORMATS}
sides, seeds = st.integers(1, 120), st.integers(0, 2**32 - 1)
cells = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).filter(
    lambda text: text == text.strip() and not is_blank(text)
)


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@given(sides, sides, seeds, st.sampled_from(["PNG", "BMP", "TIFF"]))
def test_lossless_files_decode_exactly(height, width, seed, format):
    pixels = noise(seed, height, width, 3)
    assert np.array_equal(decode_image(encoded(Image.fromarray(pixels), format)), pixels)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(FORMATS), st.dictionaries(st.integers(0, 400), st.integers(0, 255), max_size=4), st.floats(0, 1))
def test_a_damaged_file_gives_pixels_or_a_post_error(format, changes, kept):
    content = bytearray(FILES[format])
    for position, value in changes.items():
        content[position % len(content)] = value
    with suppress(PostError):
        pixels = decode_image(bytes(content[: round(len(content) * kept**0.2)]))
        assert (pixels.dtype, pixels.shape[2:]) == (np.uint8, (3,)) and pixels.size


@given(st.integers(1, 5000), st.integers(1, 1200), st.sampled_from([CPU_SHAPES, GPU_SHAPES]))
def test_tiles_have_allowed_sides_and_join_without_seams(height, width, shapes):
    scale = OCR_SETTINGS[STANDARD].scale_for(height, width)
    image = TiledImage(np.full((height, width, 3), 255, np.uint8), shapes.tile_sides, scale)
    assert all({*tile.shape[:2]} <= {*shapes.tile_sides} for tile in image.tiles)
    boxes = find_boxes(image.joined([tile[..., 0] for tile in image.tiles]), scale)
    assert len(boxes) == 1 or (not boxes and min(height, width) < 20)


@given(sides, sides, seeds, st.integers(0, 255))
def test_any_text_map_gives_boxes_that_can_be_cropped_and_ordered(height, width, seed, threshold):
    boxes = find_boxes(np.where(noise(seed, height, width) > threshold, 255, 0).astype(np.uint8), 1.0)
    for box in boxes:
        strip = crop_line(noise(seed, height, width, 3), box, 320)
        assert strip.shape[0] == LINE_HEIGHT and strip.shape[1] <= 320
    names = [str(number) for number in range(len(boxes))]
    assert sorted(in_reading_order(list(zip(boxes, names, strict=True))).split()) == sorted(names)


@given(st.permutations(range(12)))
def test_a_column_is_read_from_the_top_whatever_order_it_was_found_in(rows):
    lines = [(Box(100, 30 * row, 80 + 5 * row, 20, 0), str(row)) for row in rows]
    assert in_reading_order(lines).splitlines() == [str(row) for row in range(12)]


@given(st.lists(st.integers(0, 3)))
def test_ctc_merges_repeats_then_drops_blanks(symbols):
    expected = "".join("_abc"[symbol] for symbol, _ in groupby(symbols)).replace("_", "")
    assert decode_line(np.array(symbols), np.ones(len(symbols)), "_abc") == expected


@given(
    st.lists(st.tuples(cells, cells), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_survives_a_table_and_json_lines(folder, rows, delimiter, encoding):
    with (folder / "posts.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *rows])
    lines = [json.dumps({"id": post_id, "text": text}, ensure_ascii=False) for post_id, text in rows]
    (folder / "posts.jsonl").write_text("\n".join(lines), encoding)
    for name in ("posts.csv", "posts.jsonl"):
        assert list(read_posts(folder / name)) == [Post(id=post_id, text=text) for post_id, text in rows]


@given(st.binary(), st.sampled_from(["csv", "jsonl", "xlsx"]))
def test_any_bytes_give_posts_or_a_message(folder, content, suffix):
    (folder / f"junk.{suffix}").write_bytes(b"id,text\n" + content)
    with suppress(PostmoodError):
        assert all(isinstance(post, Post | Failure) for post in read_posts(folder / f"junk.{suffix}"))
