"""GPU speed for each stage and from end to end, beside eager fp32 PyTorch in the same run."""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

from loadtest.workload import load_posts, machine
from postmood import Pipeline, Post, Result
from postmood.backends.targets import CUDA, TENSORRT, Target
from postmood.backends.torch_modules import load_stage_module
from postmood.core.checkpoint import DEFAULT_MODEL, TOKENIZER_FILE, Checkpoint
from postmood.core.parallel import chunked, ordered_map
from postmood.core.stages import GPU_SHAPES, Arrays, Stage, StageSpec, usual_shapes
from postmood.export.bundles import checkpoint_bundle
from postmood.export.graphs.parity import TOLERANCES, Source, check_parity
from postmood.export.graphs.samples import sample_batch
from postmood.export.graphs.torch_stage import TorchStage
from postmood.preprocess.tokens import TextTokenizer

BATCHES = (1, 4, 8, 16, 32, 64)
PARALLEL_SETTINGS = [(4, 4), (8, 4), (16, 4), (32, 6)]  # batch size and workers
EAGER = "eager fp32"


@dataclass(frozen=True)
class Recording(Target):
    """A target that keeps the stages it loads; as `EAGER`, it runs the `cuda` target's modules plainly."""

    real: Target = CUDA
    eager: bool = False
    stages: dict[StageSpec, Stage] = field(default_factory=dict)

    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        if self.eager:
            gpu = torch.device("cuda")
            self.stages[spec] = TorchStage(load_stage_module(folder, spec, gpu, torch.float32), spec, gpu)
        else:
            self.stages[spec] = self.real.load_stage(folder, spec, threads)
        return self.stages[spec]

    def platform(self) -> dict[str, str]:
        return self.real.platform()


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


def report_stages(targets: dict[str, Recording], checkpoint: Checkpoint) -> None:
    manifest = checkpoint.manifest
    tokenizer = (checkpoint_bundle(checkpoint, CUDA) / TOKENIZER_FILE).read_text("utf-8")
    tokenize = TextTokenizer(tokenizer, manifest)
    totals = {name: np.zeros(len(BATCHES)) for name in targets}
    print(f"\nms for a batch, p50/p99, at batch {', '.join(map(str, BATCHES))}")
    for spec, eager in targets[EAGER].stages.items():
        shapes = usual_shapes(GPU_SHAPES.of_stage(spec, manifest.sizes))
        batch = sample_batch(spec, shapes, GPU_SHAPES.max_batch, tokenize)
        source = Source(spec, eager, manifest.sizes, tokenize)
        for name, target in targets.items():
            error = max(check_parity(target.stages[spec], source, GPU_SHAPES, TOLERANCES["fp16"]).values())
            timings = [stage_milliseconds(target.stages[spec], batch, size) for size in BATCHES]
            medians, tails = np.percentile(timings, [50, 99], axis=1)
            totals[name] += medians
            cells = " ".join(f"{median:6.2f}/{tail:<6.2f}" for median, tail in zip(medians, tails, strict=True))
            print(f"{spec.name:15}{name:11}{cells} error {error:.2g}", flush=True)
    for name, total in totals.items():
        cells = " ".join(f"{ours:6.2f} {base / ours:5.1f}x" for ours, base in zip(total, totals[EAGER], strict=True))
        print(f"{'all five':15}{name:11}{cells}")


def end_to_end(pipeline: Pipeline, posts: Sequence[Post], size: int, workers: int, count: int) -> str:
    """A post's latency is that of its batch, from its bytes to its result."""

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
    targets = {EAGER: Recording(CUDA.name, GPU_SHAPES, eager=True)}
    for target in [CUDA, TENSORRT] if find_spec("tensorrt") else [CUDA]:
        targets[target.name] = Recording(target.name, GPU_SHAPES, target)
    pipelines = {name: Pipeline(arguments.model, target=target) for name, target in targets.items()}
    report_stages(targets, Checkpoint.find(arguments.model))
    print("\nFrom the image's bytes to the result, with OCR")
    for name, pipeline in pipelines.items():
        for size, workers in [(size, 1) for size in BATCHES] + PARALLEL_SETTINGS:
            count = 256 if workers == 1 or name == EAGER else 1600
            print(f"{name:11}{end_to_end(pipeline, posts, size, workers, count)}", flush=True)


if __name__ == "__main__":
    main()
