"""Every model's config.pbtxt and model.py, from typed objects."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as pb

from postmood.backends.base import Target
from postmood.core.checkpoint import Manifest
from postmood.core.protocol import ENGINE, ENSEMBLE, EXPLAINER, EXPLANATION, INPUTS, MAX_POSTS_PER_REQUEST, OUTPUTS
from postmood.core.stages import CODE_HEAD, OCR_STAGES, StageSpec, Tensor, usual_shapes
from postmood.serving.names import CHECKPOINTS_FOLDER, CONFIG_FILE, ORDER_FILE, VERSION, stage_model_name

_OPTIONAL = {tensor.name for tensor in INPUTS}
_MOST_ENGINE_PROCESSES = 12
_TYPES = {
    "object": pb.TYPE_STRING,
    "uint8": pb.TYPE_UINT8,
    "int32": pb.TYPE_INT32,
    "float32": pb.TYPE_FP32,
}


def model_py(module: str, class_name: str) -> str:
    imported = f"from postmood.serving.models.{module} import {class_name}"
    return f"{imported}\n\n\nclass TritonPythonModel({class_name}):\n    pass\n"


def repository_files(manifests: Sequence[Manifest], target: Target, cores: int) -> dict[Path, str]:
    """The text of everything in a repository but the weights."""
    files = {
        Path(ENGINE, VERSION, "model.py"): model_py("engine", "EngineModel"),
        CHECKPOINTS_FOLDER / ORDER_FILE: "".join(f"{manifest.name}\n" for manifest in manifests),
    }
    configs = [
        _ensemble_config(ENSEMBLE, OUTPUTS, MAX_POSTS_PER_REQUEST),
        _ensemble_config(EXPLAINER, [EXPLANATION], 1),
    ]
    configs.append(_engine_config(target, cores))
    for manifest in manifests:
        is_first = manifest is manifests[0]
        for spec in (*OCR_STAGES, *manifest.stages) if is_first else manifest.stages:
            # A head does little work, and later checkpoints take few of the posts, so one core is enough for them.
            config = _stage_config(spec, manifest, target, cores if is_first and spec is not CODE_HEAD else 1)
            configs.append(config)
            if target.triton_backend == "python":
                files[Path(config.name, VERSION, "model.py")] = model_py("cuda_backend", "CudaModel")
    for config in configs:
        text = text_format.MessageToString(config, use_short_repeated_primitives=True)
        files[Path(config.name, CONFIG_FILE)] = f"# Written by `postmood export`.\n{text}"
    return files


def _config(
    name: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], sizes: Mapping[str, int], **fields: Any
) -> pb.ModelConfig:
    def described(tensor: Tensor) -> dict[str, Any]:
        dims = [dim if isinstance(dim, int) else -1 if dim == "tokens" else sizes.get(dim, -1) for dim in tensor.dims]
        return {"name": tensor.name, "data_type": _TYPES[tensor.dtype], "dims": dims}

    parameters = {key: {"string_value": str(value)} for key, value in fields.pop("parameters", {}).items()}
    return pb.ModelConfig(
        name=name,
        input=[described(tensor) | {"optional": tensor.name in _OPTIONAL} for tensor in inputs],
        output=[described(tensor) for tensor in outputs],
        parameters=parameters,
        **fields,
    )


def _ensemble_config(name: str, outputs: Sequence[Tensor], max_batch: int) -> pb.ModelConfig:
    """It names no label count, so that it can stay while checkpoints come and go behind it."""
    step = {
        "model_name": ENGINE,
        "model_version": -1,
        "input_map": {tensor.name: tensor.name for tensor in INPUTS},
        "output_map": {tensor.name: tensor.name for tensor in outputs},
    }
    fields = {"platform": "ensemble", "max_batch_size": max_batch, "ensemble_scheduling": {"step": [step]}}
    return _config(name, INPUTS, outputs, {}, **fields)


def _engine_config(target: Target, cores: int) -> pb.ModelConfig:
    if target.is_gpu:
        # The engine's own work is the limit here, and it takes many posts at once to fill a GPU's batches.
        processes = min(math.ceil(cores * 3 / 4), _MOST_ENGINE_PROCESSES)
        working, most = 10 * processes, 512
    else:
        # The stages are the limit here. More posts at once would take turns on the cores, and empty their caches.
        processes = min(math.ceil(cores / 4), _MOST_ENGINE_PROCESSES)
        working, most = 2 * cores, max(64, 16 * cores)
    limits = {"working_requests": working, "max_posts": most, "max_wait_seconds": 10, "cache_megabytes": 64}
    # To Triton this model does not batch, and a request's posts are just a dimension. It then gets one request at a
    # time, which keeps its shared memory small, and it also gets a request with no input, whose sender needs advice.
    inputs, outputs = (
        [replace(t, dims=("posts", *t.dims)) for t in side] for side in (INPUTS, (*OUTPUTS, EXPLANATION))
    )
    return _config(
        ENGINE,
        inputs,
        outputs,
        {},
        backend="python",
        instance_group=[{"kind": "KIND_CPU", "count": processes}],
        parameters=limits | {"target": target.name},
    )


def _stage_config(spec: StageSpec, manifest: Manifest, target: Target, cores: int) -> pb.ModelConfig:
    config = _config(
        stage_model_name(spec, manifest),
        spec.inputs,
        spec.outputs,
        manifest.sizes,
        max_batch_size=target.shapes.batch_limit(spec),
        # With no queue delay, a batch is whatever gathered while the GPU was busy. A CPU's calls seldom share a shape,
        # and Triton's batcher spins on a core for as long as two shapes are waiting, so there it only costs time.
        dynamic_batching={} if target.is_gpu else None,
        model_warmup=[_warm_up(spec, manifest, target)],
        **target.triton_config(spec, manifest.sizes, cores),
    )
    for tensor in config.input:
        # Our own stage models sort a batch by shape, so calls of several shapes need not take turns.
        tensor.allow_ragged_batch = target.triton_backend == "python"
    return config


def _warm_up(spec: StageSpec, manifest: Manifest, target: Target) -> dict[str, Any]:
    """Triton runs it on each instance before it calls the model ready."""
    shapes = usual_shapes(target.shapes.of_stage(spec, manifest.sizes))
    inputs = {t.name: {"data_type": _TYPES[t.dtype], "dims": shapes[t.name], "zero_data": True} for t in spec.inputs}
    return {"name": "zeros", "batch_size": 1, "inputs": inputs}
