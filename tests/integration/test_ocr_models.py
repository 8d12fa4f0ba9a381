import json
import os
import subprocess
import sys
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import onnx
import pytest
import torch
from onnx import numpy_helper

from postmood.backends.onnx import GRAPH_FILE
from postmood.backends.onnx_to_torch import converted
from postmood.backends.targets import CPU
from postmood.core.stages import DETECTOR
from postmood.export.bundles import ocr_bundle
from postmood.export.graphs import ocr
from postmood.export.graphs.build import Exportable
from postmood.export.graphs.parity import PARITY_FILE
from postmood.export.graphs.samples import sample_batch
from postmood.export.ocr_weights import DETECTOR_FOLDER, SETTINGS_FILE, ocr_models_folder


def in_the_makers_form(model):
    """Opset 14, with no `Identity`, each bias within its convolution, and no region given to `Resize`."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes, producers, same = [], {}, {}
    for node in model.graph.node:
        node.input[:] = [same.get(name, name) for name in node.input]
        before = producers.get(node.input[0])
        is_bias = node.op_type == "Add" and node.input[1] in weights and before and before.op_type == "Conv"
        if is_bias:
            bias = numpy_helper.to_array(weights[node.input[1]]).ravel()
            weights[node.input[1]].CopyFrom(numpy_helper.from_array(bias, node.input[1]))
            before.input.append(node.input[1])
        if is_bias or node.op_type == "Identity":
            same[node.output[0]] = node.input[0]
        else:
            nodes.append(node)
            producers[node.output[0]] = node
    model.graph.output[0].name = same.get(model.graph.output[0].name, model.graph.output[0].name)
    graph = onnx.helper.make_graph(nodes, "detector", model.graph.input, model.graph.output, list(weights.values()))
    rebuilt = onnx.helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)
    rebuilt = onnx.version_converter.convert_version(rebuilt, 14)
    for node in rebuilt.graph.node:
        if node.op_type == "Resize":
            node.input[1] = ""
    return rebuilt


@pytest.fixture(scope="module")
def makers_models(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("models"), ocr_models_folder()
    (folder / DETECTOR_FOLDER).mkdir()
    (folder / DETECTOR_FOLDER / SETTINGS_FILE).write_bytes((source / DETECTOR_FOLDER / SETTINGS_FILE).read_bytes())
    model = in_the_makers_form(onnx.load(ocr.source_graph(source, DETECTOR)))
    assert len(model.graph.node) == 242
    onnx.save(model, ocr.source_graph(folder, DETECTOR))
    return folder


@pytest.fixture(scope="module")
def makers_graph(makers_models):
    return ocr.stage_graph(makers_models, DETECTOR)


def test_the_detector_gets_its_int8_products_in_either_form(makers_models, makers_graph, tmp_path):
    reference = ocr.reference_stage(makers_models, DETECTOR)
    CPU.build_stage(Exportable(DETECTOR, reference, {}, write_graph=partial(onnx.save, makers_graph)), tmp_path)
    for folder in (tmp_path, ocr_bundle(CPU) / DETECTOR.name):
        assert sum(node.op_type == "MatMulIntegerToFloat" for node in onnx.load(folder / GRAPH_FILE).graph.node) == 14
        assert json.loads((folder / PARITY_FILE).read_text())["precision"] == "int8"


def test_the_makers_form_converts_to_pytorch(makers_models, makers_graph, tmp_path):
    onnx.save(makers_graph, tmp_path / GRAPH_FILE)
    inputs = sample_batch(DETECTOR, {"pixels": (160, 160, 3)}, 1)
    with torch.inference_mode():
        text_map = converted(tmp_path / GRAPH_FILE, torch.float32)(torch.from_numpy(inputs["pixels"])).numpy()
    expected = ocr.reference_stage(makers_models, DETECTOR)(inputs)["text_map"]
    assert expected.any() and abs(text_map.astype(int) - expected).max() <= 1


@pytest.mark.parametrize(("sent", "cause"), [(10, "cannot download PaddlePaddle"), (100, "has the wrong checksum")])
def test_a_dropped_or_altered_download_is_a_plain_error(tmp_path, sent, cause):
    paths = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            paths.append(self.path)
            self.send_response(200)
            for header in {"Content-Length": "100", "ETag": '"etag"', "X-Repo-Commit": "0" * 40}.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            # A client that resumes gets nothing more, or it would retry for as long as bytes arrive.
            self.wfile.write(b"" if "Range" in self.headers else bytes(sent))

    program = (
        "import sys; sys.modules['rapidocr'] = None\n"
        "from postmood.export.ocr_weights import PostmoodError, ocr_models_folder\n"
        "try: ocr_models_folder()\n"
        "except PostmoodError as error: print(error)"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": tmp_path,
            "POSTMOOD_CACHE": tmp_path,
        }
        settings |= {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        run = subprocess.run([sys.executable, "-c", program], env=settings, capture_output=True, text=True, timeout=300)
        hub.shutdown()
    assert cause in run.stdout, run.stderr
    assert any("/resolve/28fe5895c24fd108c19eb3e8479f4ab385fbfc62/" in path for path in paths)
    assert not (tmp_path / "ocr-models").exists()
