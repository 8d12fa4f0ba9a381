"""OCR from end to end, over any pair of stages."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from postmood.ocr.detection import TiledImage
from postmood.ocr.layout import in_reading_order
from postmood.ocr.recognition import crop_line, decode_line, repeated_to
from postmood.preprocess.prepare import PreparedPost
from postmood.stages import DETECTOR, RECOGNIZER, Array, Shapes, Stage, StageSpec, bucket, run_rows

ALPHABET_FILE = "alphabet.json"


class OcrReader:
    def __init__(self, folder: Path, load_stage: Callable[[StageSpec], Stage], shapes: Shapes) -> None:
        self._alphabet = json.loads((folder / ALPHABET_FILE).read_bytes())
        self._detector, self._recognizer = load_stage(DETECTOR), load_stage(RECOGNIZER)
        self._shapes = shapes

    def fill_in(self, posts: Sequence[PreparedPost]) -> list[PreparedPost]:
        """The posts, each with its OCR text."""
        texts = iter(self.read([post.pixels for post in posts if post.ocr_text is None and post.pixels is not None]))
        return [replace(post, ocr_text=next(texts)) if post.ocr_text is None else post for post in posts]

    def read(self, images: Sequence[Array]) -> list[str]:
        """Each image's text. Tiles and lines are pooled over all the images, then regrouped."""
        shapes = self._shapes
        tiled = [TiledImage(pixels, shapes.tile_sides) for pixels in images]
        tiles = [{"pixels": tile} for image in tiled for tile in image.tiles]
        maps = iter(run_rows(self._detector, tiles, shapes.max_batch))
        boxes = [image.boxes([next(maps)["text_map"] for _ in image.tiles]) for image in tiled]
        strips = [
            crop_line(pixels, box, shapes.line_widths[-1])
            for pixels, image_boxes in zip(images, boxes, strict=True)
            for box in image_boxes
        ]
        texts = self._recognize(strips)
        return [in_reading_order([(box, text) for box in found if (text := next(texts))]) for found in boxes]

    def _recognize(self, strips: Sequence[Array]) -> Iterator[str]:
        rows = [{"pixels": repeated_to(strip, bucket(strip.shape[1], self._shapes.line_widths))} for strip in strips]
        for strip, row, line in zip(
            strips, rows, run_rows(self._recognizer, rows, self._shapes.max_batch), strict=True
        ):
            first_copy = slice(len(line["symbols"]) * strip.shape[1] // row["pixels"].shape[1])
            yield decode_line(line["symbols"][first_copy], line["confidences"][first_copy], self._alphabet)
