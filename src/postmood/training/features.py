"""What training reads for each post. OCR text and frozen encoders' features are cached on disk."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from postmood.bundles import ocr_bundle
from postmood.checkpoint import EncoderSource
from postmood.errors import PostError, PostmoodError
from postmood.ocr.reader import OcrReader
from postmood.ocr.weights import ocr_models_checksums, ocr_models_folder
from postmood.parallel import chunked, ordered_map, usable_cores
from postmood.preprocess.images import resized
from postmood.preprocess.prepare import prepare
from postmood.preprocess.tokens import TextTokenizer
from postmood.stages import Array
from postmood.storage import cache_folder, key_of, published
from postmood.targets import CPU
from postmood.training.datasets import Example

_BATCH = 16


@dataclass(frozen=True)
class Sample:
    example: Example
    pixels: Path | None
    """The resized image, in the cache."""
    has_text: bool
    text_ids: Array
    ocr_ids: Array


def _save(path: Path, array: Array) -> None:
    with published(path) as draft:
        np.save(draft, array)


def read_samples(examples: Sequence[Example], tokenize: TextTokenizer, side: int) -> list[Sample]:
    """Prepare every post exactly as prediction does. Any unreadable post stops training."""
    bundle = ocr_bundle(CPU)
    ocr = OcrReader(bundle, CPU.stages_in(bundle), CPU.shapes)
    key = key_of(version("postmood"), ocr_models_checksums(ocr_models_folder()))
    cache = cache_folder() / "training" / f"posts-{key}"

    def read(example: Example) -> Sample | str:
        try:
            image, text, override = example.post.encoded()
            post = prepare(image, text, override)
        except PostError as error:
            return f"  {example.post.id}: {error}"
        digest, pixels_file = hashlib.sha256(image).hexdigest(), None
        if post.pixels is not None:
            pixels_file = cache / f"{digest}-{side}.npy"
            if not pixels_file.exists():
                _save(pixels_file, resized(post.pixels, side, side))
        if post.ocr_text is None:
            text_file = cache / f"{digest}.txt"
            if not text_file.exists():
                with published(text_file) as draft:
                    draft.write_text(ocr.fill_in([post])[0].ocr_text or "", "utf-8")
            post = replace(post, ocr_text=text_file.read_text("utf-8"))
        words, ocr_words = post.model_texts()
        return Sample(example, pixels_file, bool(words), tokenize(words).ids, tokenize(ocr_words, is_ocr=True).ids)

    outcomes = list(tqdm(ordered_map(read, examples, usable_cores()), "Reading posts", len(examples), disable=None))
    if problems := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        raise PostmoodError("\n".join([f"{len(problems)} of {len(examples)} posts cannot be read:", *problems]))
    return [outcome for outcome in outcomes if isinstance(outcome, Sample)]


class FrozenFeatures:
    """A frozen backbone's output for each input, computed once and then streamed from disk."""

    def __init__(self, source: EncoderSource, compute: Callable[[Sequence[Array]], list[Tensor]]) -> None:
        self._folder = cache_folder() / "training" / f"features-{key_of(version('postmood'), source.sha256)}"
        self._compute = compute

    def __call__(self, inputs: Sequence[Array]) -> list[Tensor]:
        files = [self._folder / f"{hashlib.sha256(array.tobytes()).hexdigest()}.npy" for array in inputs]
        missing = {file: array for file, array in zip(files, inputs, strict=True) if not file.exists()}
        for batch in chunked(missing, _BATCH):
            with torch.no_grad():
                computed = self._compute([missing[file] for file in batch])
            for file, features in zip(batch, computed, strict=True):
                _save(file, features.cpu().half().numpy())
        return [torch.from_numpy(np.load(file)).float() for file in files]
