"""Examples prepared exactly as prediction prepares them. OCR text and resized images are cached on disk."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np
from tqdm import tqdm

from postmood.backends.targets import CPU
from postmood.core.checkpoint import Manifest
from postmood.core.errors import PostError, PostmoodError
from postmood.core.ocr_settings import ALPHABET_FILE, STANDARD
from postmood.core.parallel import ordered_map, usable_cores
from postmood.core.posts import Failure
from postmood.core.stages import Array
from postmood.core.storage import atomic_write, cache_folder, file_checksum, key_of
from postmood.export.bundles import ocr_bundle, source_checksums
from postmood.inference.engine import Engine
from postmood.inference.ocr import tesseract
from postmood.inference.ocr.reader import with_readings
from postmood.preprocess.images import resized
from postmood.preprocess.prepare import PreparedPost, View, prepare
from postmood.research.datasets.examples import Example

# More than this points to a wrong path or a damaged download, not to a few bad posts.
_MOST_UNREADABLE = 0.1
# Stands for an image whose pixels are not needed, or are already in the cache.
_SOME_IMAGE = np.zeros((1, 1, 3), np.uint8)
_PIXEL_SOURCES = ("preprocess/images.py", "preprocess/collage.py")
_OCR_SOURCES = ("inference/ocr/*.py", "core/ocr_settings.py", "core/stages.py")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    example: Example
    post: PreparedPost
    """Its pixels are a stand-in: the real ones stay on disk."""
    pixels_file: Path | None

    def seen(self, view: View, model: Manifest) -> PreparedPost | None:
        """None if the sample has no such view, or the model reads nothing in it."""
        try:
            return self.post.shown(view).seen_by(model) if view in self.post.views else None
        except PostError:
            return None

    def modality(self, view: View) -> View:
        """What is left to see: a whole post may itself be a text or an image alone."""
        if view is not View.POST or len(self.post.views) > 1:
            return view
        return View.TEXT if self.post.pixels is None else View.IMAGE

    def label(self, view: View) -> str:
        """A post's label often comes from its other modality, so a lone modality's own label is preferred."""
        example = self.example
        return {View.TEXT: example.text_label, View.IMAGE: example.image_label}.get(
            self.modality(view)
        ) or example.label


def read_samples(
    examples: Sequence[Example], manifest: Manifest | None = None, *, with_ocr: bool = True
) -> tuple[list[Sample], list[Failure]]:
    """The posts that can be read, and that `manifest`'s model can judge; the others are logged and returned."""
    reader = _Reader(manifest, with_ocr)
    progress = tqdm(ordered_map(reader, examples, usable_cores()), "Reading posts", len(examples), disable=None)
    outcomes = list(progress)
    failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    if failures:
        listed = "".join(f"\n  {failure.id}: {failure.error}" for failure in failures)
        summary = f"{len(failures)} of {len(examples)} posts cannot be read"
        if len(failures) > _MOST_UNREADABLE * len(examples):
            raise PostmoodError(f"too many posts are unreadable:{listed}\n{summary}; mend or remove them")
        log.warning("%s, and are left out:%s", summary, listed)
    return [outcome for outcome in outcomes if isinstance(outcome, Sample)], failures


class _Reader:
    def __init__(self, manifest: Manifest | None, with_ocr: bool) -> None:
        self._manifest, self._with_ocr = manifest, with_ocr
        self._side = manifest.image_side if manifest and manifest.image_encoder else None
        self._setting = manifest.ocr_setting if manifest else STANDARD
        self._pixels_folder = _cache_for("pixels", source_checksums(_PIXEL_SOURCES))
        # Both are found on first use, so that texts alone need no OCR graphs, and cached images load none.
        self._ocr_folder, self._ocr, self._loading = cache(_ocr_folder), cache(Engine.local_ocr), Lock()

    def __call__(self, example: Example) -> Sample | Failure:
        try:
            sample = self._read(example)
            if self._manifest:
                sample.post.seen_by(self._manifest)
        except PostError as error:
            return Failure(example.post.id, str(error))
        return sample

    def _read(self, example: Example) -> Sample:
        image, text, override = example.post.encoded()
        post = prepare(image, text, override, decode=lambda _: _SOME_IMAGE)
        if not image:
            return Sample(example, post, None)
        stem = hashlib.sha256(image).hexdigest()
        decoded = cache(lambda: prepare(image, b"", None))
        pixels_file = self._pixels_folder / f"{stem}-{self._side}.npy" if self._side else None
        if self._side and pixels_file and not pixels_file.exists() and (pixels := decoded().pixels) is not None:
            save_array(pixels_file, resized(pixels, self._side, self._side))
        if post.ocr_text is None and self._with_ocr:
            ocr_text, warnings = self._ocr_reading(stem, decoded)
            post = replace(post, ocr_text=ocr_text, warnings=(*post.warnings, *warnings))
        return Sample(example, post, pixels_file)

    def _ocr_reading(self, stem: str, decoded: Callable[[], PreparedPost]) -> tuple[str, list[str]]:
        with self._loading:
            file = self._ocr_folder() / f"{stem}-{self._setting}.json"
        if not file.exists():
            with self._loading:
                ocr = self._ocr(self._setting, CPU)
            read = with_readings(replace(decoded(), warnings=()), ocr.read(decoded().images))
            with atomic_write(file) as draft:
                draft.write_text(json.dumps([read.ocr_text, read.warnings]))
        text, warnings = json.loads(file.read_bytes())
        return text, warnings


def save_array(path: Path, array: Array) -> None:
    with atomic_write(path) as draft:
        np.save(draft, array)


def _ocr_folder() -> Path:
    """Its key is all that decides what `predict` reads: the code, the built graphs and the installed readers."""
    bundle = ocr_bundle(CPU)
    # A stage's JSON file only records its check.
    stages = sorted(path for path in bundle.glob("*/*") if path.suffix != ".json")
    graphs = [file_checksum(path) for path in (bundle / ALPHABET_FILE, *stages)]
    return _cache_for("ocr", source_checksums(_PIXEL_SOURCES + _OCR_SOURCES), graphs, tesseract.fingerprint())


def _cache_for(kind: str, *inputs: object) -> Path:
    return cache_folder() / "training" / f"{kind}-{key_of(*inputs)}"
