"""The `cpu` and `cpu-fp32` targets: ONNX graphs on ONNX Runtime."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from postmood.backends.base import Target
from postmood.core.errors import needs_extra
from postmood.core.parallel import usable_cores
from postmood.core.stages import CODE_HEAD, CPU_SHAPES, Shapes, Stage, StageSpec

if TYPE_CHECKING:
    from postmood.export.graphs.build import Exportable

# Copies of a stage beat threads for throughput, but each copy holds its own weights.
_MOST_INSTANCES = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cpu(Target):
    name: str = "cpu"
    shapes: Shapes = CPU_SHAPES
    int8: bool = True

    is_gpu = False
    triton_backend = "onnxruntime"

    def build_stage(self, source: "Exportable", folder: Path) -> None:
        from postmood.backends.onnx import GRAPH_FILE
        from postmood.export.graphs.parity import record_parity

        source.write_graph(folder / GRAPH_FILE)
        if not (self.int8 and source.spec is not CODE_HEAD and self._quantize(source, folder)):
            record_parity(self.load_stage(folder, source.spec, usable_cores()), source, self.shapes, "fp32", folder)

    def _quantize(self, source: "Exportable", folder: Path) -> bool:
        """Replace the fp32 graph with the fastest int8 one that is accurate enough, if there is one."""
        import onnx
        import onnx_ir

        from postmood.backends.onnx import GRAPH_FILE
        from postmood.export.graphs.calibration import int8_graphs
        from postmood.export.graphs.parity import ParityError, record_parity
        from postmood.export.graphs.weights import FP32_WEIGHTS, INT8_WEIGHTS, save_graph

        fp32 = onnx.load(folder / GRAPH_FILE, load_external_data=False)
        for graph, fp32_products in int8_graphs(fp32, folder, source, self.shapes):
            save_graph(onnx_ir.from_proto(graph), folder / GRAPH_FILE, INT8_WEIGHTS)
            built = self.load_stage(folder, source.spec, usable_cores())
            try:
                record_parity(built, source, self.shapes, "int8", folder, fp32_products)
            except ParityError as error:
                log.info("  int8 is not accurate enough (%s); looking for the products that cause it", error)
            else:
                (folder / FP32_WEIGHTS).unlink(missing_ok=True)
                return True
        (folder / INT8_WEIGHTS).unlink(missing_ok=True)
        onnx.save(fp32, folder / GRAPH_FILE)
        return False

    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        with needs_extra("local"):
            from postmood.backends.onnx import GRAPH_FILE, OnnxStage

        return OnnxStage(folder / GRAPH_FILE, threads)

    def triton_config(self, spec: StageSpec, sizes: Mapping[str, int], cores: int) -> dict[str, Any]:
        instances = min(cores, _MOST_INSTANCES)
        return {
            "backend": self.triton_backend,
            "instance_group": [{"kind": "KIND_CPU", "count": instances}],
            "parameters": {"intra_op_thread_count": cores // instances},
        }
