"""Filling a bundle: each stage's source is handed to the target, which builds and checks it."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx

from postmood.core.checkpoint import TOKENIZER_FILE, Checkpoint
from postmood.core.lexicon import Lexicon
from postmood.core.ocr_settings import ALPHABET_FILE
from postmood.core.stages import CPU_SHAPES, OCR_STAGES
from postmood.export.graphs import ocr
from postmood.export.graphs.parity import Source
from postmood.export.graphs.torch_stage import TorchStage
from postmood.export.graphs.tracing import write_traced_graph
from postmood.network.model import Network
from postmood.preprocess.tokens import TextTokenizer
from postmood.preprocess.unigram import packed

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Exportable(Source):
    """A stage's source, with the forms that a target can build it from."""

    write_graph: Callable[[Path], None]
    """Writes the fp32 ONNX graph to this file. A checkpoint's weights go in a file beside it."""
    network: Network | None = None
    """Holds the PyTorch module. The OCR stages have none."""


BuildStage = Callable[[Exportable, Path], None]


def build_ocr(models: Path, build_stage: BuildStage, bundle: Path) -> None:
    (bundle / ALPHABET_FILE).write_text(json.dumps(ocr.read_alphabet(models)))
    for spec in OCR_STAGES:
        write_graph = partial(onnx.save, ocr.stage_graph(models, spec))
        _build(Exportable(spec, ocr.reference_stage(models, spec), {}, write_graph=write_graph), build_stage, bundle)


def build_checkpoint(checkpoint: Checkpoint, build_stage: BuildStage, bundle: Path) -> None:
    manifest = checkpoint.manifest
    log.info("Loading %s", " and ".join(source.name for source in manifest.encoders.values()))
    network = Network.load(checkpoint)
    manifest.save(bundle)
    if manifest.has_lexicon:
        Lexicon.load(checkpoint.folder).save(bundle)
    tokenize = None
    if tokenizer := network.tokenizer_json():
        tokenizer = packed(tokenizer)
        (bundle / TOKENIZER_FILE).write_text(tokenizer, "utf-8")
        tokenize = TextTokenizer(tokenizer, manifest)
    for spec, module in network.stages().items():
        source = Source(spec, TorchStage(module, spec), manifest.sizes, tokenize)
        write_graph = partial(write_traced_graph, module, spec, source.batches(CPU_SHAPES)[1])
        _build(Exportable(**vars(source), write_graph=write_graph, network=network), build_stage, bundle)


def _build(source: Exportable, build_stage: BuildStage, bundle: Path) -> None:
    log.info("Building %s", source.spec.name)
    (bundle / source.spec.name).mkdir()
    build_stage(source, bundle / source.spec.name)
