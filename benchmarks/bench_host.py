"""The host's work for a GPU, with no GPU: the stages replay the answers that they gave on a first pass."""

import time
import zlib
from argparse import Namespace
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from loadtest.workload import in_memory, posts_per_second
from postmood import Pipeline, Post
from postmood.backends.cpu import Cpu
from postmood.backends.targets import CPU
from postmood.core.parallel import usable_cores
from postmood.core.stages import GPU_SHAPES, Arrays, Stage, StageSpec
from postmood.research.evaluation.text_tables import Table

_PASSES = 5
# A row is known by this many of its values, since reading all of them would cost more than the work being timed.
_SAMPLED_VALUES = 251


@cache
def _replaying(folder: Path, spec: StageSpec) -> Stage:
    real, answers = CPU.load_stage(folder, spec, usable_cores()), {}

    def run(inputs: Arrays) -> Arrays:
        flat = [array.reshape(len(array), -1) for array in inputs.values()]
        samples = np.hstack([rows[:, :: rows.shape[1] // _SAMPLED_VALUES | 1].copy().view(np.uint8) for rows in flat])
        keys = [(*(rows.shape[1] for rows in flat), zlib.crc32(sample)) for sample in samples]
        for row, key in enumerate(keys):
            if key not in answers:
                answers[key] = real({name: array[row : row + 1] for name, array in inputs.items()})
        return {t.name: np.concatenate([answers[key][t.name] for key in keys]) for t in spec.outputs}

    return run


@dataclass(frozen=True)
class _Replay(Cpu):
    """To `Pipeline` this is a GPU target, with a GPU's shapes, batches and worker processes."""

    is_gpu = True

    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        return _replaying(folder, spec)


def _cpu_seconds() -> np.ndarray:
    """So far, of this process and of its workers."""
    return np.array([time.process_time(), sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())])


def host(posts: list[Post], arguments: Namespace, scratch: Path) -> Table:
    """With the first model. The calling process's time for a post bounds the rate of any number of workers."""
    loaded, cores = in_memory(posts[: arguments.limit]), usable_cores()
    table: list[list[object]] = [["workers", "posts/s", "ratio", "CPU ms a post: calling process", "workers"]]
    rates = []
    for workers in sorted({1, cores, *(count for count in (2, 4, 8, 16) if count < cores)}):
        with Pipeline(arguments.models[0], target=_Replay(shapes=GPU_SHAPES), workers=workers) as pipeline:
            posts_per_second(pipeline, loaded * workers)
            timed, before = loaded * _PASSES * workers, _cpu_seconds()
            rates.append(posts_per_second(pipeline, timed))
            spent = [f"{1000 * seconds / len(timed):.2f}" for seconds in _cpu_seconds() - before]
        name = workers if workers > 1 else "1, in the calling process"
        table.append([name, f"{rates[-1]:.0f}", f"{rates[-1] / rates[0]:.2f}", *spent])
    return table
