"""Filling a bundle: every stage is built, then checked against its source."""

import json
import logging
from pathlib import Path

import onnx

from postmood.checkpoint import Checkpoint
from postmood.classifier import TOKENIZER_FILE
from postmood.export.graphs import ocr
from postmood.export.graphs.parity import FP32_TOLERANCE, INT8_TOLERANCE, ParityError, Source, check_parity
from postmood.export.graphs.quantize import quantized
from postmood.export.graphs.tracing import eager_stage, traced_graph
from postmood.network.encoders import tokenizer_json
from postmood.network.model import CodeNetwork
from postmood.ocr.reader import ALPHABET_FILE
from postmood.parallel import usable_cores
from postmood.preprocess.tokens import TextTokenizer
from postmood.runtime.onnx import GRAPH_FILE
from postmood.stages import CPU_SHAPES, IMAGE_ENCODER, OCR_STAGES, TEXT_ENCODER
from postmood.targets import CPU, Target

PARITY_FILE = "parity.json"

log = logging.getLogger(__name__)


def build_ocr(models: Path, target: Target, bundle: Path) -> None:
    (bundle / ALPHABET_FILE).write_text(json.dumps(ocr.read_alphabet(models)))
    for spec in OCR_STAGES:
        log.info("Building %s for %s (once; it is cached)", spec.name, target.name)
        _write_onnx(ocr.stage_graph(models, spec), Source(spec, ocr.reference_stage(models, spec), {}), target, bundle)


def build_checkpoint(checkpoint: Checkpoint, target: Target, bundle: Path) -> None:
    manifest = checkpoint.manifest
    log.info("Loading %s and %s", manifest.image_encoder.name, manifest.text_encoder.name)
    network = CodeNetwork.load(checkpoint)
    tokenizer = tokenizer_json(network.folders.text)
    manifest.save(bundle)
    (bundle / TOKENIZER_FILE).write_text(tokenizer, "utf-8")
    tokenize = TextTokenizer(tokenizer, manifest.text_length)
    for spec, module in network.stages().items():
        log.info("Building %s's %s for %s (once; it is cached)", manifest.name, spec.name, target.name)
        source = Source(spec, eager_stage(module, spec), manifest.sizes, tokenize)
        _write_onnx(traced_graph(module, spec, source.batches(CPU_SHAPES)[1]), source, target, bundle)


def _write_onnx(graph: onnx.ModelProto, source: Source, target: Target, bundle: Path) -> None:
    folder = bundle / source.spec.name
    folder.mkdir()
    if target is CPU and source.spec in (IMAGE_ENCODER, TEXT_ENCODER):
        onnx.save(quantized(graph), folder / GRAPH_FILE)
        try:
            return _check(folder, source, target, "int8", INT8_TOLERANCE)
        except ParityError as error:
            log.info("  int8 is not accurate enough (%s), so this stage stays fp32", error)
    onnx.save(graph, folder / GRAPH_FILE)
    _check(folder, source, target, "fp32", FP32_TOLERANCE)


def _check(folder: Path, source: Source, target: Target, precision: str, tolerance: float) -> None:
    errors = check_parity(target.load_stage(folder, source.spec, usable_cores()), source, target.shapes, tolerance)
    (folder / PARITY_FILE).write_text(json.dumps({"precision": precision, "tolerance": tolerance, "errors": errors}))
    log.info("  %s, error against its source: %s", precision, ", ".join(f"{n} {e:.2g}" for n, e in errors.items()))
