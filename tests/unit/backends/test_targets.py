import pickle

import pytest
from tritonclient.grpc import model_config_pb2 as pb

from postmood import PostmoodError
from postmood.backends.targets import CPU, TARGETS, TENSORRT, find_target
from postmood.core.stages import GPU_BATCH_SIZES, GPU_SHAPES, RECOGNIZER

each_target = pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)


@each_target
def test_a_target_survives_pickling(target):
    copy = pickle.loads(pickle.dumps(target))
    assert (copy, hash(copy), copy.is_gpu) == (target, hash(target), target.name in ("cuda", "tensorrt"))
    assert copy.triton_config(RECOGNIZER, {}, 2) == target.triton_config(RECOGNIZER, {}, 2)


@each_target
def test_triton_reads_a_targets_config(target):
    [group] = pb.ModelConfig(**target.triton_config(RECOGNIZER, {}, 2) | {"parameters": {}}).instance_group
    assert (group.kind == pb.ModelInstanceGroup.KIND_GPU) == target.is_gpu


@pytest.mark.parametrize(("cores", "instances", "threads"), [(1, 1, 1), (2, 2, 1), (16, 4, 4)])
def test_a_cpu_stage_shares_out_the_cores(cores, instances, threads):
    config = CPU.triton_config(RECOGNIZER, {}, cores)
    assert (config["instance_group"][0]["count"], config["parameters"]["intra_op_thread_count"]) == (instances, threads)


def test_tensorrt_has_one_cuda_graph_for_each_batch_of_each_shape():
    graphs = TENSORRT.triton_config(RECOGNIZER, {}, 2)["optimization"]["cuda"]["graph_spec"]
    served = [
        (graph["input"]["pixels"]["dim"][1], batch)
        for graph in graphs
        for batch in range(graph["graph_lower_bound"]["batch_size"], graph["batch_size"] + 1)
    ]
    assert served == [(width, n + 1) for width in GPU_SHAPES.line_widths for n in range(GPU_BATCH_SIZES[-1])]


def test_an_unknown_target_is_refused_with_the_choices():
    with pytest.raises(PostmoodError, match="choose from cpu, cpu-fp32, cuda, tensorrt"):
        find_target("tpu")
