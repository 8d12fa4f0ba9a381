"""The `cuda` target's modules, on the CPU; and its compiled graphs where there is a GPU."""

import pytest
import torch

from postmood import Client, Pipeline, PostmoodError
from postmood.backends.targets import CUDA
from postmood.backends.torch_modules import load_stage_module
from postmood.core.protocol import Endpoints
from postmood.core.stages import GPU_SHAPES, OCR_STAGES, STAGES
from postmood.export.bundles import checkpoint_bundle, ocr_bundle
from postmood.export.graphs.parity import TOLERANCES, output_errors
from postmood.export.graphs.samples import sample_batch
from postmood.export.graphs.torch_stage import StageModule, TorchStage
from postmood.serving.repository import export_repository
from postmood.serving.supervisor.server import running_server
from tests.helpers import largest_difference

CPU_DEVICE = torch.device("cpu")
each_stage = pytest.mark.parametrize("spec", STAGES.values(), ids=STAGES)


@pytest.fixture
def folder(base, spec):
    return (ocr_bundle(CUDA) if spec in OCR_STAGES else checkpoint_bundle(base, CUDA)) / spec.name


@pytest.fixture
def inputs(base, spec, base_tokenizer):
    return sample_batch(spec, GPU_SHAPES.of_stage(spec, base.manifest.sizes)[0], 2, base_tokenizer)


@each_stage
def test_fp16_agrees_with_fp32(folder, spec, inputs):
    half, full = (
        TorchStage(load_stage_module(folder, spec, CPU_DEVICE, dtype), spec) for dtype in (torch.float16, torch.float32)
    )
    assert all(error < TOLERANCES["fp16"] for error in output_errors(half(inputs), full(inputs), inputs).values())


@each_stage
def test_a_module_never_reads_a_tensors_values_in_python(folder, spec, inputs):
    """That would break a CUDA graph's capture. Meta tensors have no values, so it raises here."""
    module = StageModule(load_stage_module(folder, spec, CPU_DEVICE), spec).to("meta")
    outputs = module([torch.from_numpy(array).to("meta") for array in inputs.values()])
    assert [(len(output), output.dtype) for output in outputs] == [(2, getattr(torch, t.dtype)) for t in spec.outputs]


def assert_agree(results, expected):
    assert [result.ocr_text for result in results] == [result.ocr_text for result in expected]
    assert largest_difference(results, expected) < 0.02


def test_a_cuda_repository_serves(base, fp32_pipeline, example_posts, tmp_path):
    example_posts = example_posts[::4]  # A CPU takes seconds over each of a GPU's large tiles.
    export_repository([base], CUDA, tmp_path, cores=2)
    if not torch.cuda.is_available():
        for config in tmp_path.glob("*/config.pbtxt"):
            config.write_text(config.read_text().replace("KIND_GPU", "KIND_CPU"))
    endpoints = Endpoints.on_free_ports()
    with running_server(tmp_path, endpoints), Client(endpoints.grpc) as client:
        assert_agree(list(client.predict_many(example_posts)), fp32_pipeline.predict_batch(example_posts))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_pipeline_on_a_gpu(fp32_pipeline, example_posts):
    with Pipeline(target="cuda") as pipeline:
        assert_agree(list(pipeline.predict_many(example_posts * 20)), fp32_pipeline.predict_batch(example_posts) * 20)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_no_gpu_is_a_clear_error():
    with pytest.raises(PostmoodError, match="needs a GPU"):
        Pipeline(target="cuda")
