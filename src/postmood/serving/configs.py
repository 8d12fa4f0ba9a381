"""Every model's config.pbtxt and model.py, from typed objects."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as pb

from postmood.backends.targets import CUDA, TENSORRT, Target
from postmood.core.checkpoint import Manifest
from postmood.core.protocol import CONTENT, DESCRIBE, ENSEMBLE, FILE, INPUTS, OCR_TEXT, OUTPUTS, PIPELINE
from postmood.core.stages import GPU_BATCH_SIZES, OCR_STAGES, StageSpec, Tensor, usual_shapes
from postmood.serving.models.tensors import PREPARED, READ
from postmood.serving.names import ADMIT, CLASSIFY, OCR, ORDER_FILE, PREPARE, VERSION, stage_model_name

CONFIG_FILE = "config.pbtxt"
MAX_POSTS_PER_REQUEST = 64
_GPU_STEP_BATCH = 16
_GPU_WORKING_REQUESTS = 128
_TYPES = {
    "object": pb.TYPE_STRING,
    "bool": pb.TYPE_BOOL,
    "uint8": pb.TYPE_UINT8,
    "int32": pb.TYPE_INT32,
    "float32": pb.TYPE_FP32,
}
_PYTHON_CLASSES = {PREPARE: "PrepareModel", OCR: "OcrModel", CLASSIFY: "ClassifyModel"}


def model_py(module: str, class_name: str) -> str:
    imported = f"from postmood.serving.models.{module} import {class_name}"
    return f"{imported}\n\n\nclass TritonPythonModel({class_name}):\n    pass\n"


def repository_files(manifests: Sequence[Manifest], target: Target, cores: int) -> dict[Path, str]:
    """The text of everything in a repository but the weights."""
    files = {Path(name, VERSION, "model.py"): model_py("steps", cls) for name, cls in _PYTHON_CLASSES.items()}
    files[Path(ADMIT, VERSION, "model.py")] = model_py("admission", "AdmitModel")
    files[Path(DESCRIBE, VERSION, "model.py")] = model_py("describe", "DescribeModel")
    files[Path(CLASSIFY, VERSION, ORDER_FILE)] = "".join(f"{manifest.name}\n" for manifest in manifests)
    first = manifests[0]
    specs = [(spec, first) for spec in OCR_STAGES] + [(spec, one) for one in manifests for spec in one.stages]
    if target is CUDA:
        for spec, manifest in specs:
            files[Path(stage_model_name(spec, manifest), VERSION, "model.py")] = model_py("cuda_backend", "CudaModel")
    steps = _step_configs(manifests, target, cores)
    # Later checkpoints take few of the posts, so they get one copy of each stage.
    stages = [_stage_config(spec, one, target, cores if one is first else 1) for spec, one in specs]
    # The front names no label count, so that it can stay while checkpoints come and go behind it.
    gate, pipeline = _gate_config(target, cores), _ensemble_config(PIPELINE, steps, first.sizes)
    for config in [_ensemble_config(ENSEMBLE, [gate], {}), gate, _describe_config(target), pipeline, *steps, *stages]:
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
        input=[described(tensor) | {"optional": tensor in INPUTS} for tensor in inputs],
        output=[described(tensor) for tensor in outputs],
        parameters=parameters,
        **fields,
    )


def _gate_config(target: Target, cores: int) -> pb.ModelConfig:
    # Enough at work to fill a GPU's batches. On a CPU, just enough to cover the hops between models: any more
    # would take turns on the cores, and empty each other's caches. A few seconds' worth may wait.
    working, most = (_GPU_WORKING_REQUESTS, 4 * _GPU_WORKING_REQUESTS) if target.is_gpu else (2 * cores, 16 * cores)
    limits = {"working_requests": working, "max_posts": max(MAX_POSTS_PER_REQUEST, most), "max_wait_seconds": 10}
    return _config(
        ADMIT,
        INPUTS,
        OUTPUTS,
        {},
        backend="python",
        max_batch_size=MAX_POSTS_PER_REQUEST,
        # Its own queue fills only if requests come faster than it can refuse them.
        dynamic_batching={"default_queue_policy": {"max_queue_size": limits["max_posts"]}},
        instance_group=[{"kind": "KIND_CPU", "count": 1}],  # one process, so one count
        parameters=limits | {"cache_megabytes": 64},
    )


def _describe_config(target: Target) -> pb.ModelConfig:
    placement = {"backend": "python", "max_batch_size": 1, "instance_group": [{"kind": "KIND_CPU", "count": 1}]}
    return _config(DESCRIBE, [FILE], [CONTENT], {}, parameters={"target": target.name}, **placement)


def _step_configs(manifests: Sequence[Manifest], target: Target, cores: int) -> list[pb.ModelConfig]:
    # On a CPU the stages are the limit, and a step needs only enough copies to keep them busy.
    # Before a GPU these steps are the limit, so they share all the cores.
    instances = min(max(2, cores // 3), 8) if target.is_gpu else _cpu_instances(cores)
    batch = _GPU_STEP_BATCH if target.is_gpu else target.shapes.max_batch

    def step(
        name: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], calls: Mapping[str, str]
    ) -> pb.ModelConfig:
        return _config(
            name,
            inputs,
            outputs,
            manifests[0].sizes,
            backend="python",
            max_batch_size=MAX_POSTS_PER_REQUEST,
            # No queue delay: a batch is whatever gathered while the instances were busy.
            dynamic_batching={"preferred_batch_size": [batch]},
            instance_group=[{"kind": "KIND_CPU", "count": instances if calls or target.is_gpu else 1}],
            parameters={**calls, "target": target.name} if calls else {},
        )

    stages = {f"{one.name}/{spec.name}": stage_model_name(spec, one) for one in manifests for spec in one.stages}
    ocr_parameters = {spec.name: spec.name for spec in OCR_STAGES} | {"setting": manifests[0].ocr_setting}
    return [
        step(PREPARE, INPUTS, PREPARED, {}),
        step(OCR, PREPARED, [OCR_TEXT], ocr_parameters),
        step(CLASSIFY, READ, [tensor for tensor in OUTPUTS if tensor is not OCR_TEXT], stages),
    ]


def _ensemble_config(name: str, steps: list[pb.ModelConfig], sizes: Mapping[str, int]) -> pb.ModelConfig:
    schedule = [
        {
            "model_name": step.name,
            "model_version": -1,
            "input_map": {tensor.name: tensor.name for tensor in step.input},
            "output_map": {tensor.name: tensor.name for tensor in step.output},
        }
        for step in steps
    ]
    return _config(
        name,
        INPUTS,
        OUTPUTS,
        sizes,
        platform="ensemble",
        max_batch_size=MAX_POSTS_PER_REQUEST,
        ensemble_scheduling={"step": schedule},
    )


def _stage_config(spec: StageSpec, manifest: Manifest, target: Target, cores: int) -> pb.ModelConfig:
    runtime: dict[str, Any]
    if target is TENSORRT:
        runtime = {
            "platform": "tensorrt_plan",
            "instance_group": [{"kind": "KIND_GPU", "count": 1, "profile": ["0"]}],
            "optimization": {"cuda": {"graphs": True, "graph_spec": _cuda_graph_specs(spec, manifest, target)}},
        }
    elif target is CUDA:
        runtime = {
            "backend": "python",
            "instance_group": [{"kind": "KIND_GPU", "count": 1}],
            "parameters": {"stage": spec.name},
        }
    else:
        runtime = {
            "backend": "onnxruntime",
            "instance_group": [{"kind": "KIND_CPU", "count": _cpu_instances(cores)}],
            "parameters": {"intra_op_thread_count": cores // _cpu_instances(cores)},
        }
    return _config(
        stage_model_name(spec, manifest),
        spec.inputs,
        spec.outputs,
        manifest.sizes,
        max_batch_size=target.shapes.batch_limit(spec),
        dynamic_batching={},
        model_warmup=[_warm_up(spec, manifest, target)],
        **runtime,
    )


def _warm_up(spec: StageSpec, manifest: Manifest, target: Target) -> dict[str, Any]:
    """Triton runs it on each instance before it calls the model ready."""
    shapes = usual_shapes(target.shapes.of_stage(spec, manifest.sizes))
    inputs = {t.name: {"data_type": _TYPES[t.dtype], "dims": shapes[t.name], "zero_data": True} for t in spec.inputs}
    return {"name": "zeros", "batch_size": 1, "inputs": inputs}


def _cpu_instances(cores: int) -> int:
    """Copies of a stage beat threads for throughput, but each copy holds its own weights."""
    return min(cores, 4)


def _cuda_graph_specs(spec: StageSpec, manifest: Manifest, target: Target) -> list[dict[str, Any]]:
    """A graph may serve a smaller batch, never a smaller shape: rows would be laid out differently."""
    specs = []
    for shapes in target.shapes.of_stage(spec, manifest.sizes):
        inputs = {name: {"dim": shape} for name, shape in shapes.items()}
        for smaller, batch in pairwise((0, *GPU_BATCH_SIZES)):
            lower_bound = {"batch_size": smaller + 1, "input": inputs}
            specs.append({"batch_size": batch, "input": inputs, "graph_lower_bound": lower_bound})
    return specs
