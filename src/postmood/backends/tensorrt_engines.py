"""A TensorRT engine from an ONNX graph, with the API that TensorRT 10 and 11 share."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import onnx

from postmood.backends.tensorrt import import_tensorrt, logger
from postmood.core.errors import PostmoodError
from postmood.core.stages import usual_shapes
from postmood.core.storage import atomic_write, cache_folder, key_of

InputShapes = Sequence[Mapping[str, tuple[int, ...]]]


class ShapeRange(NamedTuple):
    smallest: tuple[int, ...]
    usual: tuple[int, ...]
    largest: tuple[int, ...]


def profile_ranges(shapes: InputShapes, max_batch: int) -> dict[str, ShapeRange]:
    """One optimisation profile that spans `shapes`, which are smallest first."""
    usual = usual_shapes(shapes)
    return {
        name: ShapeRange((1, *shapes[0][name]), (max_batch // 2, *usual[name]), (max_batch, *shapes[-1][name]))
        for name in usual
    }


def build_engine(graph: onnx.ModelProto, shapes: InputShapes, max_batch: int, platform: Mapping[str, str]) -> bytes:
    """For this machine's GPU. Kernel timings are cached, so later builds are quicker."""
    tensorrt = import_tensorrt()
    builder, network, config = prepare_build(tensorrt, graph, shapes, max_batch)
    timings = cache_folder() / "tensorrt" / f"timings-{key_of(platform)}"
    cache = config.create_timing_cache(timings.read_bytes() if timings.exists() else b"")
    config.set_timing_cache(cache, False)
    plan = finish_build(builder, network, config)
    with atomic_write(timings) as draft:
        draft.write_bytes(bytes(config.get_timing_cache().serialize()))
    return plan


def prepare_build(
    tensorrt: ModuleType, graph: onnx.ModelProto, shapes: InputShapes, max_batch: int
) -> tuple[Any, Any, Any]:
    """A builder, with the parsed network and its configuration."""
    builder = tensorrt.Builder(logger(tensorrt))
    network = builder.create_network(1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = tensorrt.OnnxParser(network, logger(tensorrt))
    if not parser.parse(graph.SerializeToString()):
        reasons = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise PostmoodError(f"TensorRT cannot read the graph: {reasons}")
    profile = builder.create_optimization_profile()
    for name, shape_range in profile_ranges(shapes, max_batch).items():
        profile.set_shape(name, *shape_range)
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    return builder, network, config


def finish_build(builder: Any, network: Any, config: Any) -> bytes:
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise PostmoodError("TensorRT could not build the engine; its log above gives the cause")
    return bytes(plan)
