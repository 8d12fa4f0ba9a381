import numpy as np
import pytest

from benchmarks.word_f1 import word_f1
from postmood.inference.ocr.detection import Box
from postmood.inference.ocr.recognition import Line, decode_line, split_to_fit

ALPHABET = ["", "a", "b", " "]


def test_ctc_joins_repeats_and_drops_unsure_lines():
    symbols = np.array([1, 1, 0, 1, 2, 2, 0])
    assert decode_line(symbols, np.full(7, 0.9), ALPHABET) == "aab"
    assert decode_line(symbols, np.full(7, 0.3), ALPHABET) == ""
    assert [decode_line(np.array([1]), np.array([sure]), ALPHABET) for sure in (0.8, 0.95)] == ["", "a"]


def test_spaces_and_unsure_characters_leave_a_stretch_unread():
    symbols, confidences = np.array([1, 2, -1, 0, 3, 1, 0, 0]), np.array([1, 1, 1, 1, 1, 0.4, 1, 1])
    line = Line.decoded(Box(0, 0, 80, 10, 0), symbols, confidences, ALPHABET, step=1)
    assert (line.characters, line.sure_at, line.unread) == (3, (0.5, 1.5), [(1.5, 8)])
    assert line.legibility == pytest.approx(1.5 / 8)


def test_a_long_line_is_cut_at_a_gap():
    pixels = np.full((20, 2000, 3), 255, np.uint8)
    pixels[8:12, :1300] = pixels[8:12, 1312:] = 0
    first, second = split_to_fit(pixels, Box(1000, 10, 2000, 20, 0), longest=72)
    assert 1300 < first.length < 1312 and first.length + second.length == pytest.approx(2000, abs=1)


def test_word_f1():
    assert word_f1(["Don't stop, stop", "x"], ["dont STOP now", ""]) == pytest.approx(4 / 7)
