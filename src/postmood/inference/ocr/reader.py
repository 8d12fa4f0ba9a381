"""OCR from end to end, over any pair of stages."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from postmood.core.errors import PostError
from postmood.core.ocr_settings import ALPHABET_FILE, OCR_SETTINGS
from postmood.core.posts import Failure
from postmood.core.stages import DETECTOR, LINE_HEIGHT, RECOGNIZER, Array, Shapes, Stage, StageSpec, bucket, run_rows
from postmood.inference.ocr.bengali import BengaliReader, Line
from postmood.inference.ocr.detection import Box, TiledImage
from postmood.inference.ocr.layout import in_reading_order
from postmood.inference.ocr.recognition import crop_line, decode_line, repeated_to
from postmood.preprocess.prepare import PreparedPost, joined_ocr_text

_SURE = 0.9
# The recogniser reads a line as well at this share of its width, and sooner. Any narrower, it drops spaces.
_NARROWING = 0.92


class OcrReader:
    def __init__(self, folder: Path, load_stage: Callable[[StageSpec], Stage], shapes: Shapes, setting: str) -> None:
        self._alphabet = json.loads((folder / ALPHABET_FILE).read_bytes())
        self._detector, self._recognizer = load_stage(DETECTOR), load_stage(RECOGNIZER)
        self._is_latin = np.array([symbol.isascii() and symbol.isalnum() for symbol in self._alphabet])
        self._shapes, self._setting, self._bengali = shapes, OCR_SETTINGS[setting], BengaliReader()

    def fill_in(self, posts: Sequence[PreparedPost | Failure]) -> list[PreparedPost | Failure]:
        """The posts, each with its OCR text."""
        filled = list(posts)
        unread = {
            index: post for index, post in enumerate(posts) if isinstance(post, PreparedPost) and post.ocr_text is None
        }
        lines = iter(self._lines([pixels for post in unread.values() for pixels in post.images]))
        for index, post in unread.items():
            found = [(pixels, next(lines)) for pixels in post.images]
            try:
                texts = (in_reading_order(self._legible(*image)) for image in found)
                filled[index] = replace(post, ocr_text=joined_ocr_text(texts))
            except PostError as error:
                filled[index] = Failure(None, str(error))
        return filled

    def read(self, pixels: Array) -> str:
        return in_reading_order(self.lines(pixels))

    def lines(self, pixels: Array) -> list[tuple[Box, str]]:
        return self._legible(pixels, self._lines([pixels])[0])

    def _legible(self, pixels: Array, lines: list[Line]) -> list[tuple[Box, str]]:
        texts = self._bengali.texts(pixels, lines)
        return [(line.box, text) for line, text in zip(lines, texts, strict=True) if text]

    def _lines(self, images: Sequence[Array]) -> list[list[Line]]:
        """Tiles and lines are pooled over all the images, then regrouped."""
        shapes = self._shapes
        tiled = [TiledImage(pixels, shapes.tile_sides, self._setting) for pixels in images]
        tiles = [{"pixels": tile} for image in tiled for tile in image.tiles]
        maps = iter(run_rows(self._detector, tiles, shapes.batch_limit(DETECTOR)))
        boxes = [image.boxes([next(maps)["text_map"] for _ in image.tiles]) for image in tiled]
        strips = [
            crop_line(pixels, box, shapes.line_widths[-1], _NARROWING)
            for pixels, image_boxes in zip(images, boxes, strict=True)
            for box in image_boxes
        ]
        readings = self._recognize(strips)
        return [[Line(box, *next(readings)) for box in found] for found in boxes]

    def _recognize(self, strips: Sequence[Array]) -> Iterator[tuple[str, Array]]:
        rows = [{"pixels": repeated_to(strip, bucket(strip.shape[1], self._shapes.line_widths))} for strip in strips]
        for strip, row, line in zip(
            strips, rows, run_rows(self._recognizer, rows, self._shapes.batch_limit(RECOGNIZER)), strict=True
        ):
            first_copy = slice(len(line["symbols"]) * strip.shape[1] // row["pixels"].shape[1])
            symbols, confidences = line["symbols"][first_copy], line["confidences"][first_copy]
            sure_steps = np.flatnonzero(self._is_latin[symbols] & (confidences > _SURE))
            heights_a_step = strip.shape[1] / len(symbols) / (LINE_HEIGHT * _NARROWING)
            yield decode_line(symbols, confidences, self._alphabet), (sure_steps + 0.5) * heights_a_step
