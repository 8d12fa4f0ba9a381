"""GPU speed for each stage and from end to end, beside eager fp32 PyTorch in the same run."""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

from loadtest.workload import load_posts, machine
from postmood import Pipeline, Post, Result
from postmood.backends.base import Target
from postmood.backends.cuda import Cuda
from postmood.backends.targets import CUDA
from postmood.backends.tensorrt import TensorRt
from postmood.backends.torch_modules import load_stage_module
from postmood.core.checkpoint import DEFAULT_MODEL, TOKENIZER_FILE, Checkpoint
from postmood.core.parallel import chunked, ordered_map, usable_cores
from postmood.core.stages import GPU_SHAPES, OCR_STAGES, Arrays, Stage, StageSpec, usual_shapes
from postmood.export.bundles import checkpoint_bundle, ocr_bundle
from postmood.export.graphs.parity import TOLERANCES, Source, check_parity
from postmood.export.graphs.samples import sample_batch
from postmood.export.graphs.torch_stage import TorchStage
from postmood.preprocess.tokens import TextTokenizer

BATCHES = (1, 4, 8, 16, 32, 64)
EAGER = "eager fp32"


@dataclass(frozen=True)
class Eager(Cuda):
    """The baseline: the `cuda` target's modules, run plainly in fp32."""

    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        gpu = torch.device("cuda")
        return TorchStage(load_stage_module(folder, spec, gpu, torch.float32), spec, gpu)


def keeping_stages(kind: type[Target]) -> Target:
    """A target that loads each stage once for all its pipelines, since loading takes minutes."""

    class Keeping(kind):
        @cache  # noqa: B019
        def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
            return super().load_stage(folder, spec, threads)

    return Keeping()


def stage_of(target: Target, checkpoint: Checkpoint, spec: StageSpec) -> Stage:
    bundle = ocr_bundle(target) if spec in OCR_STAGES else checkpoint_bundle(checkpoint, target)
    return target.stages_in(bundle)(spec)


def stage_milliseconds(stage: Stage, batch: Arrays, size: int) -> list[float]:
    """From host arrays to host arrays. A batch above the stages' maximum is several calls."""
    calls = [
        {name: array[: len(part)] for name, array in batch.items()}
        for part in chunked(range(size), GPU_SHAPES.max_batch)
    ]
    timings = []
    for _ in range(33):
        start = time.perf_counter()
        for inputs in calls:
            stage(inputs)
        timings.append(1e3 * (time.perf_counter() - start))
    return timings[3:]


def report_stages(targets: dict[str, Target], checkpoint: Checkpoint) -> None:
    manifest = checkpoint.manifest
    tokenizer = (checkpoint_bundle(checkpoint, CUDA) / TOKENIZER_FILE).read_text("utf-8")
    tokenize = TextTokenizer(tokenizer, manifest)
    totals = {name: np.zeros(len(BATCHES)) for name in targets}
    print(f"\nms for a batch, p50/p99, at batch {', '.join(map(str, BATCHES))}")
    for spec in (*OCR_STAGES, *manifest.stages):
        shapes = usual_shapes(GPU_SHAPES.of_stage(spec, manifest.sizes))
        batch = sample_batch(spec, shapes, GPU_SHAPES.max_batch, tokenize)
        source = Source(spec, stage_of(targets[EAGER], checkpoint, spec), manifest.sizes, tokenize)
        for name, target in targets.items():
            stage = stage_of(target, checkpoint, spec)
            error = max(check_parity(stage, source, GPU_SHAPES, TOLERANCES["fp16"]).values())
            timings = [stage_milliseconds(stage, batch, size) for size in BATCHES]
            medians, tails = np.percentile(timings, [50, 99], axis=1)
            totals[name] += medians
            cells = " ".join(f"{median:6.2f}/{tail:<6.2f}" for median, tail in zip(medians, tails, strict=True))
            print(f"{spec.name:15}{name:11}{cells} error {error:.2g}", flush=True)
    for name, total in totals.items():
        cells = " ".join(f"{ours:6.2f} {base / ours:5.1f}x" for ours, base in zip(total, totals[EAGER], strict=True))
        print(f"{'all five':15}{name:11}{cells}")


def end_to_end(pipeline: Pipeline, posts: Sequence[Post], size: int, count: int) -> str:
    """A post's latency is that of its batch, from its bytes to its result."""
    workers = pipeline.workers

    def timed(batch: list[Post]) -> float:
        start = time.perf_counter()
        if not all(isinstance(outcome, Result) for outcome in pipeline.predict_batch(batch)):
            raise SystemExit("a post failed")
        return 1e3 * (time.perf_counter() - start)

    list(ordered_map(timed, chunked(posts, size), workers))
    start = time.perf_counter()
    latencies = list(ordered_map(timed, chunked(islice(cycle(posts), count), size), workers))
    rate, (p50, p99) = count / (time.perf_counter() - start), np.percentile(latencies, [50, 99])
    return f"batch {size:2}, {workers:2} workers: {rate:6.0f} posts/s, p50 {p50:5.0f} ms, p99 {p99:5.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=Path, required=True, help="an MVSA-Single folder or a posts file")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    CUDA.check_available()
    posts = load_posts(arguments.posts, 1000)
    print(f"{torch.cuda.get_device_name()}, {machine()}, PyTorch {torch.__version__}, {len(posts)} posts")
    kinds = {EAGER: Eager, "cuda": Cuda} | ({"tensorrt": TensorRt} if find_spec("tensorrt") else {})
    targets = {name: keeping_stages(kind) for name, kind in kinds.items()}
    report_stages(targets, Checkpoint.find(arguments.model))
    print("\nFrom the image's bytes to the result, with OCR")
    for name, target in targets.items():
        for workers in (1, max(2, usable_cores() // 2), None):
            with Pipeline(arguments.model, target=target, workers=workers) as pipeline:
                for size in BATCHES if workers == 1 else (4, 8, 16):
                    print(f"{name:11}{end_to_end(pipeline, posts, size, 256 * pipeline.workers)}", flush=True)


if __name__ == "__main__":
    main()
