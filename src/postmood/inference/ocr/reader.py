"""OCR from end to end, over any pair of stages."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from postmood.core.ocr_settings import ALPHABET_FILE, OCR_SETTINGS
from postmood.core.parallel import chunked
from postmood.core.posts import Failure
from postmood.core.stages import DETECTOR, LINE_HEIGHT, RECOGNIZER, Array, Shapes, Stage, StageSpec, bucket, run_rows
from postmood.inference.ocr import limits
from postmood.inference.ocr.detection import Box, TiledImage, find_boxes
from postmood.inference.ocr.layout import in_reading_order
from postmood.inference.ocr.orientation import Orientation, turned_back
from postmood.inference.ocr.other_scripts import OtherScripts
from postmood.inference.ocr.recognition import Line, crop_line, repeated_to, split_to_fit, strip_width
from postmood.inference.ocr.small_print import Window, runs_on, small_print_window
from postmood.preprocess.prepare import PreparedPost, joined_ocr_text

# The recogniser reads a line as well at this share of its width, and sooner. Any narrower, it drops spaces.
_NARROWING = 0.92
_STRIPS_IN_MEMORY = 256


@dataclass(frozen=True)
class Reading:
    """What was read in one image. The boxes are in its own pixels, whichever way up it is."""

    lines: list[tuple[Box, str]]
    warnings: list[str]

    @property
    def text(self) -> str:
        return in_reading_order(self.lines)


def with_readings(post: PreparedPost, readings: Sequence[Reading]) -> PreparedPost:
    """The post with the text and the warnings from each of its images."""
    warnings = dict.fromkeys(warning for reading in readings for warning in reading.warnings)
    text = joined_ocr_text(reading.text for reading in readings)
    return replace(post, ocr_text=text, warnings=(*post.warnings, *warnings))


class OcrReader:
    def __init__(self, folder: Path, load_stage: Callable[[StageSpec], Stage], shapes: Shapes, setting: str) -> None:
        self._alphabet = json.loads((folder / ALPHABET_FILE).read_bytes())
        self._detector, self._recognizer = load_stage(DETECTOR), load_stage(RECOGNIZER)
        self._shapes, self._setting, self._other_scripts = shapes, OCR_SETTINGS[setting], OtherScripts()

    def fill_in(self, posts: Sequence[PreparedPost | Failure]) -> list[PreparedPost | Failure]:
        """The posts, each with its OCR text and any warnings about it."""
        filled = list(posts)
        unread = {
            index: post for index, post in enumerate(posts) if isinstance(post, PreparedPost) and post.ocr_text is None
        }
        readings = iter(self.read([pixels for post in unread.values() for pixels in post.images]))
        for index, post in unread.items():
            filled[index] = with_readings(post, [next(readings) for _ in post.images])
        return filled

    def read(self, images: Sequence[Array]) -> list[Reading]:
        """The steps that every image takes are pooled over them all. Few need more, and those go one by one."""
        return [self._finish(pixels, *first) for pixels, first in zip(images, self._lines(images), strict=True)]

    def _finish(self, pixels: Array, lines: list[Line], is_whole: bool) -> Reading:
        orientation = self._orientation(pixels, lines)
        if turns := orientation.quarter_turns():  # The detector is at its best on upright text.
            pixels = np.ascontiguousarray(np.rot90(pixels, turns))
            [(lines, is_whole)] = self._lines([pixels])
            orientation = self._orientation(pixels, lines)
        found, warnings = self._other_scripts.reread(pixels, orientation.righted())
        placed = [(turned_back(box, turns, pixels), text) for box, text in found]
        return Reading(placed, warnings if is_whole else [limits.TOO_MUCH_TEXT, *warnings])

    def _orientation(self, pixels: Array, lines: Sequence[Line]) -> Orientation:
        return Orientation(lines, lambda boxes: self._recognize([(pixels, box) for box in boxes]))

    def _lines(self, images: Sequence[Array]) -> list[tuple[list[Line], bool]]:
        """Each image's lines, and whether the limits let all of them be read."""
        views = [(pixels, self._setting.scale_for(*pixels.shape[:2])) for pixels in images]
        found = [self._boxes(*view, text_map) for view, text_map in zip(views, self._detect(views), strict=True)]
        allowed = [limits.within_limits(boxes) for boxes in found]
        longest = self._shapes.line_widths[-1] / (LINE_HEIGHT * _NARROWING)
        parts = [
            [(pixels, part) for box in boxes for part in split_to_fit(pixels, box, longest)]
            for pixels, boxes in zip(images, allowed, strict=True)
        ]
        lines = iter(self._recognize([part for own in parts for part in own]))
        return [
            ([next(lines) for _ in own], len(some) == len(every))
            for own, some, every in zip(parts, allowed, found, strict=True)
        ]

    def _boxes(self, pixels: Array, scale: float, text_map: Array) -> list[Box]:
        """The lines of the first look, with those of a closer one wherever it suggests small print."""
        boxes, whole = find_boxes(text_map, scale), Window.whole(pixels)
        window = small_print_window(text_map, scale, boxes, whole, self._setting.least_small_print)
        if window is None:
            return boxes
        closer = self._look_closer(pixels, window)
        return self._look_closer(pixels, whole) if runs_on(window, closer, whole) else window.outside(boxes) + closer

    def _look_closer(self, pixels: Array, window: Window) -> list[Box]:
        scale = min(1, math.sqrt(limits.MAX_CLOSER_PIXELS / window.area))
        [text_map] = self._detect([(window.of(pixels), scale)])
        return window.placed(find_boxes(text_map, scale))

    def _detect(self, views: Sequence[tuple[Array, float]]) -> list[Array]:
        """The text map of each image at its scale."""
        tiled = [TiledImage(pixels, self._shapes.tile_sides, scale) for pixels, scale in views]
        tiles = [{"pixels": tile} for image in tiled for tile in image.tiles]
        maps = iter(run_rows(self._detector, tiles, self._shapes.batch_limit(DETECTOR)))
        return [image.joined([next(maps)["text_map"] for _ in image.tiles]) for image in tiled]

    def _recognize(self, boxes: Sequence[tuple[Array, Box]]) -> list[Line]:
        widths, lines = self._shapes.line_widths, []
        for chunk in chunked(boxes, _STRIPS_IN_MEMORY):
            strips = [crop_line(pixels, box, widths[-1], _NARROWING) for pixels, box in chunk]
            rows = [{"pixels": repeated_to(strip, bucket(strip.shape[1], widths))} for strip in strips]
            answers = run_rows(self._recognizer, rows, self._shapes.batch_limit(RECOGNIZER))
            for (_, box), strip, row, answer in zip(chunk, strips, rows, answers, strict=True):
                stride = row["pixels"].shape[1] // len(answer["symbols"])
                symbols, confidences = (answer[name][: strip.shape[1] // stride] for name in ("symbols", "confidences"))
                step = stride * box.length / box.height / strip_width(box, widths[-1], _NARROWING)
                lines.append(Line.decoded(box, symbols, confidences, self._alphabet, step))
        return lines
