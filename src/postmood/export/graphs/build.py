"""Filling a bundle: every stage is built, then checked against its source."""

import json
import logging
from pathlib import Path

import onnx
import torch

from postmood.backends.onnx import GRAPH_FILE
from postmood.backends.targets import CPU, CUDA, TENSORRT, Target
from postmood.backends.tensorrt import PLAN_FILE
from postmood.backends.torch_modules import TorchStage, load_stage_module, save_stage_module
from postmood.core.checkpoint import TOKENIZER_FILE, Checkpoint
from postmood.core.lexicon import Lexicon
from postmood.core.ocr_settings import ALPHABET_FILE
from postmood.core.parallel import usable_cores
from postmood.core.stages import CODE_HEAD, CPU_SHAPES, OCR_STAGES, TEXT_ENCODER, Stage, StageSpec
from postmood.export.graphs import ocr
from postmood.export.graphs.engines import build_engine
from postmood.export.graphs.half import mixed_precision
from postmood.export.graphs.parity import TOLERANCES, ParityError, Source, check_parity
from postmood.export.graphs.pointwise import with_matrix_products
from postmood.export.graphs.quantize import quantized
from postmood.export.graphs.tracing import traced_graph
from postmood.network.model import Network
from postmood.preprocess.tokens import TextTokenizer

PARITY_FILE = "parity.json"

log = logging.getLogger(__name__)


def build_ocr(models: Path, target: Target, bundle: Path) -> None:
    (bundle / ALPHABET_FILE).write_text(json.dumps(ocr.read_alphabet(models)))
    for spec in OCR_STAGES:
        log.info("Building %s", spec.name)
        source = Source(spec, ocr.reference_stage(models, spec), {})
        _write_from_graph(ocr.stage_graph(models, spec), source, target, _stage_folder(bundle, spec))


def build_checkpoint(checkpoint: Checkpoint, target: Target, bundle: Path) -> None:
    manifest = checkpoint.manifest
    log.info("Loading %s", " and ".join(source.name for source in manifest.encoders.values()))
    network = Network.load(checkpoint)
    manifest.save(bundle)
    if manifest.has_lexicon:
        Lexicon.load(checkpoint.folder).save(bundle)
    tokenize = None
    if tokenizer := network.tokenizer_json():
        (bundle / TOKENIZER_FILE).write_text(tokenizer, "utf-8")
        tokenize = TextTokenizer(tokenizer, manifest)
    for spec, module in network.stages().items():
        log.info("Building %s's %s", manifest.name, spec.name)
        source = Source(spec, TorchStage(module, spec), manifest.sizes, tokenize)
        folder = _stage_folder(bundle, spec)
        if target is CUDA:
            save_stage_module(network, spec, manifest, folder)
            _check(folder, source, target, "fp16")
        else:
            _write_from_graph(traced_graph(module, spec, source.batches(CPU_SHAPES)[1]), source, target, folder)


def _stage_folder(bundle: Path, spec: StageSpec) -> Path:
    (bundle / spec.name).mkdir()
    return bundle / spec.name


def _write_from_graph(graph: onnx.ModelProto, source: Source, target: Target, folder: Path) -> None:
    if target is TENSORRT:
        shapes = target.shapes.of_stage(source.spec, source.sizes)
        (folder / PLAN_FILE).write_bytes(build_engine(mixed_precision(graph), shapes, target.shapes.max_batch))
        return _check(folder, source, target, "fp16")
    if target is CPU and source.spec is not CODE_HEAD:
        # Text encoders have a few huge channels; smoothing them halves BERT's error, and does nothing for Swin.
        smoothing_inputs = source.batches(target.shapes)[1] if source.spec is TEXT_ENCODER else None
        products = with_matrix_products(graph) if source.spec in OCR_STAGES else graph
        onnx.save(quantized(products, smoothing_inputs), folder / GRAPH_FILE)
        try:
            return _check(folder, source, target, "int8")
        except ParityError as error:
            log.info("  int8 is not accurate enough (%s), so this stage stays fp32", error)
    onnx.save(graph, folder / GRAPH_FILE)
    _check(folder, source, target, "fp16" if target is CUDA else "fp32")


def _check(folder: Path, source: Source, target: Target, precision: str) -> None:
    built: Stage
    if target is CUDA:  # uncompiled, so that a machine without a GPU can export for one
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        built = TorchStage(load_stage_module(folder, source.spec, device), source.spec, device)
    else:
        built = target.load_stage(folder, source.spec, usable_cores())
    errors = check_parity(built, source, target.shapes, TOLERANCES[precision])
    (folder / PARITY_FILE).write_text(json.dumps({"precision": precision, "errors": errors}))
    log.info("  %s, error against its source: %s", precision, ", ".join(f"{n} {e:.2g}" for n, e in errors.items()))
