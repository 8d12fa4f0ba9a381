"""The TensorRT path as far as it goes without a GPU. Engines are built by TensorRT-RTX, and never run."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from google.protobuf import text_format
from PIL import Image
from tritonclient.grpc import model_config_pb2 as pb

from postmood import Pipeline, Post, PostmoodError
from postmood.backends.cpu import Cpu
from postmood.backends.onnx import OnnxStage
from postmood.backends.targets import CPU_FP32, CUDA, TENSORRT
from postmood.backends.tensorrt_engines import finish_build, prepare_build, profile_ranges
from postmood.core.stages import DETECTOR, GPU_SHAPES, OCR_STAGES, STAGES
from postmood.export.bundles import checkpoint_bundle, ocr_bundle
from postmood.export.graphs.half import FP32_OPERATORS, mixed_precision
from postmood.export.graphs.parity import TOLERANCES, output_errors
from postmood.serving.configs import repository_files
from postmood.serving.names import stage_model_name
from postmood.serving.record import ExportRecord
from tests.helpers import encoded, picture, postmood

pytestmark = pytest.mark.tensorrt
each_stage = pytest.mark.parametrize("spec", STAGES.values(), ids=STAGES)


@pytest.fixture(scope="module")
def fp32_files(base):
    bundles = {
        spec: ocr_bundle(CPU_FP32) if spec in OCR_STAGES else checkpoint_bundle(base, CPU_FP32)
        for spec in STAGES.values()
    }
    return {spec: bundle / spec.name / "model.onnx" for spec, bundle in bundles.items()}


@pytest.fixture(scope="module")
def graphs(fp32_files):
    return {spec: mixed_precision(path) for spec, path in fp32_files.items()}


def calls_made_for(posts):
    """Each stage's inputs and fp32 outputs when the pipeline scores `posts` in the GPU's shapes."""
    calls = {spec: [] for spec in STAGES.values()}

    class Recording(Cpu):
        def load_stage(self, folder, spec, threads):
            stage = super().load_stage(folder, spec, threads)

            def run(inputs):
                calls[spec].append((inputs, stage(inputs)))
                return calls[spec][-1][1]

            return run

    Pipeline(target=Recording(CPU_FP32.name, GPU_SHAPES, int8=False), threads=2).predict_batch(posts)
    return calls


@pytest.fixture(scope="module")
def awkward_calls():
    images = [Image.new("RGB", size) for size in ((1, 1), (3000, 10), (800, 3000), (2000, 1400))]
    images.append(picture((3600, 1500), {(10, 100): "a very long line " * 16}, 28))
    images.append(picture((480, 480), {(80 * (n % 6), 40 * (n // 6)): f"{n}" for n in range(60)}, 22))
    return calls_made_for([Post(image=encoded(image)) for image in images] + [Post(text="word " * n) for n in (1, 500)])


@pytest.fixture(scope="module")
def real_calls(real_posts):
    return calls_made_for([*real_posts[:10], replace(real_posts[10], text=""), Post(text=".")])


@each_stage
def test_our_builder_makes_an_engine(base, graphs, spec):
    rtx = pytest.importorskip("tensorrt_rtx_bindings", reason="TensorRT-RTX is for x86-64 Linux")
    shapes = GPU_SHAPES.of_stage(spec, base.manifest.sizes)
    builder, network, config = prepare_build(rtx, graphs[spec], shapes, GPU_SHAPES.max_batch)
    assert [network.get_output(index).name for index in range(network.num_outputs)] == [t.name for t in spec.outputs]
    assert len(finish_build(builder, network, config)) > graphs[spec].ByteSize() / 2


@each_stage
def test_every_shape_sent_is_declared_and_inside_the_profile(base, awkward_calls, spec):
    declared = GPU_SHAPES.of_stage(spec, base.manifest.sizes)
    sent = [{name: array.shape for name, array in inputs.items()} for inputs, _ in awkward_calls[spec]]
    assert sent and all({name: shape[1:] for name, shape in shapes.items()} in declared for shapes in sent)
    extremes = [
        {name: (batch, *dims) for name, dims in shapes.items()}
        for shapes in declared
        for batch in (1, GPU_SHAPES.max_batch)
    ]
    for name, (smallest, _, largest) in profile_ranges(declared, GPU_SHAPES.max_batch).items():
        for shapes in sent + extremes:
            assert np.less_equal(smallest, shapes[name]).all() and np.less_equal(shapes[name], largest).all()


@pytest.mark.parametrize("target", [TENSORRT, CUDA], ids=["tensorrt", "cuda"])
def test_configs_parse_and_match_their_graphs(base, graphs, target):
    files = repository_files([base.manifest], target, cores=16)
    configs = {
        path.parent.name: text_format.Parse(text, pb.ModelConfig())
        for path, text in files.items()
        if path.suffix == ".pbtxt"
    }
    types = {
        onnx.TensorProto.FLOAT: pb.TYPE_FP32,
        onnx.TensorProto.INT32: pb.TYPE_INT32,
        onnx.TensorProto.UINT8: pb.TYPE_UINT8,
    }
    for spec, model in graphs.items():
        config = configs[stage_model_name(spec, base.manifest)]
        assert (config.platform == "tensorrt_plan") == (target.triton_backend == "tensorrt")
        assert config.instance_group[0].kind == pb.ModelInstanceGroup.KIND_GPU and config.HasField("dynamic_batching")
        for described, values in ((config.input, model.graph.input), (config.output, model.graph.output)):
            tensors = {value.name: value.type.tensor_type for value in values}
            assert {item.name: (item.data_type, [-1, *item.dims]) for item in described} == {
                name: (types[tensor.elem_type], [dim.dim_value or -1 for dim in tensor.shape.dim])
                for name, tensor in tensors.items()
            }


@each_stage
def test_fp16_graphs_agree_with_fp32_and_nothing_overflows(graphs, real_calls, spec, tmp_path):
    model = onnx.shape_inference.infer_shapes(graphs[spec], strict_mode=True)
    halves = {
        value.name: value
        for value in model.graph.value_info
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    }
    guarded = [node for node in model.graph.node if node.op_type in FP32_OPERATORS]
    assert halves and guarded and not any(node.output[0] in halves for node in guarded)
    # ONNX Runtime computes FP16 nodes in fp32 on a CPU. As an output, each tensor is really rounded to FP16.
    model.graph.output.extend(halves[name] for node in model.graph.node for name in node.output if name in halves)
    onnx.save(model, tmp_path / "model.onnx")
    stage = OnnxStage(tmp_path / "model.onnx", threads=2)
    # The detector's faint marks on small print swing more than the clear lines that a build is checked on.
    limit = 2 * TOLERANCES["fp16"] if spec is DETECTOR else TOLERANCES["fp16"]
    for batch, batch_expected in real_calls[spec]:
        for row in range(len(next(iter(batch.values())))):
            inputs, expected = (
                {name: array[row : row + 1] for name, array in arrays.items()} for arrays in (batch, batch_expected)
            )
            outputs = stage(inputs)
            assert [name for name, array in outputs.items() if not np.isfinite(array).all()] == []
            assert max(output_errors(outputs, expected, inputs).values()) <= limit


def test_serve_refuses_a_stale_engine_with_the_command_that_rebuilds_it(tmp_path):
    ExportRecord(["base"], "tensorrt", {"tensorrt": "8.6.1", "gpu": "Tesla T4"}, {}).save(tmp_path)
    with pytest.raises(PostmoodError, match="Tesla T4") as error:
        ExportRecord.load(tmp_path).check_servable(tmp_path)
    assert f"postmood export --model base --target tensorrt -o {tmp_path}" in str(error.value)
    ports = [f"--{service}-port=0" for service in ("grpc", "http", "metrics")]
    assert str(error.value) in postmood("serve", "--repository", tmp_path, *ports).stderr
