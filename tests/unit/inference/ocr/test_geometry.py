import math

import numpy as np
import pytest

from postmood.core.stages import CPU_SHAPES, GPU_SHAPES
from postmood.inference.ocr import limits
from postmood.inference.ocr.detection import Box, TiledImage, find_boxes
from postmood.inference.ocr.layout import in_reading_order
from postmood.inference.ocr.orientation import turned_back
from postmood.inference.ocr.small_print import Window, runs_on, small_print_window

WHOLE = Window(0, 0, 800, 800)


@pytest.mark.parametrize("shapes", [CPU_SHAPES, GPU_SHAPES])
def test_tiles_have_allowed_shapes_and_join_without_seams(shapes):
    random = np.random.default_rng(0)
    for height, width in random.integers(300, 4500, (8, 2)):
        image = np.zeros((height, width, 3), np.uint8)
        image[height // 2 - 10 : height // 2 + 10, 20:-20] = 255
        tiled = TiledImage(image, shapes.tile_sides, 0.45)
        assert {side for tile in tiled.tiles for side in tile.shape[:2]} <= set(shapes.tile_sides)
        [box] = find_boxes(tiled.joined([tile[..., 0] for tile in tiled.tiles]), 0.45)
        assert (box.x, box.y, box.angle) == pytest.approx((width / 2, height / 2, 0), abs=3)
        assert box.length - box.height == pytest.approx(width - 60, abs=8)


@pytest.mark.parametrize("turns", range(4))
def test_a_box_is_turned_back_to_its_pixel(turns):
    image = np.zeros((30, 50))
    image[7, 41] = 1
    turned = np.rot90(image, turns)
    [[y, x]] = np.argwhere(turned)
    assert turned_back(Box(x, y, 9, 3, 0), turns, turned) == Box(41, 7, 9, 3, turns * math.pi / 2)


def window_for(*streaks, share=0.001):
    text_map = np.zeros((320, 320), np.uint8)
    for top, thickness in streaks:
        text_map[top : top + thickness, 100:200] = 255
    return small_print_window(text_map, 0.4, find_boxes(text_map, 0.4), WHOLE, share)


def test_only_thin_streaks_earn_a_closer_look_and_only_around_them():
    assert window_for((20, 12)) is None
    assert window_for((20, 12), (200, 3)) == Window(210, 460, 540, 548)
    assert window_for((200, 3), share=0.5) is None


def test_a_window_takes_in_a_line_that_it_would_cut():
    assert window_for((176, 12), (200, 3)).top < 176 / 0.4


def test_small_print_runs_on_past_a_windows_edge_but_not_past_the_images():
    window = Window(0, 0, 400, 200)
    assert runs_on(window, [Box(200, 194, 300, 12, 0)], WHOLE)
    assert not runs_on(window, [Box(150, 6, 300, 12, 0)], WHOLE)


@pytest.mark.parametrize(("length", "kept"), [(20, limits.MAX_LINES), (1000, limits.MAX_TOTAL_LENGTH // 100)])
def test_the_limits_keep_headings_and_then_the_top(length, kept):
    heading, rows = Box(0, 50_000, 40, 40, 0), [Box(0, 12 * row, length, 10, 0) for row in range(2000)]
    assert limits.within_limits([*rows[::-1], heading]) == [heading, *rows[: kept - 1]]


def test_a_long_screenshot_is_within_the_limits():
    rows = [Box(500, 50 * row, 1000, 40, 0) for row in range(300)]
    assert limits.within_limits(rows) == rows


@pytest.mark.parametrize(("left", "right", "row"), [("hello", "world", "hello world"), ("بكم", "مرحبا", "مرحبا بكم")])
def test_a_row_is_joined_in_its_scripts_direction(left, right, row):
    words = [(Box(200, 18, 80, 30, 0), right), (Box(120, 70, 220, 30, 0), "next"), (Box(50, 22, 80, 30, 0), left)]
    assert in_reading_order(words) == f"{row}\nnext"
