"""The `cpu` and `cpu-fp32` targets: ONNX graphs on ONNX Runtime."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from postmood.backends.base import Target
from postmood.core.errors import needs_extra
from postmood.core.parallel import usable_cores
from postmood.core.stages import CODE_HEAD, CPU_SHAPES, OCR_STAGES, TEXT_ENCODER, Shapes, Stage, StageSpec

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
        import onnx

        from postmood.backends.onnx import GRAPH_FILE
        from postmood.export.graphs.parity import ParityError, record_parity
        from postmood.export.graphs.pointwise import with_matrix_products
        from postmood.export.graphs.quantize import has_int8_products, quantized

        def write(graph: onnx.ModelProto) -> None:
            onnx.save(graph, folder / GRAPH_FILE)
            built = self.load_stage(folder, source.spec, usable_cores())
            record_parity(built, source, self.shapes, "int8" if has_int8_products(graph) else "fp32", folder)

        graph = source.graph()
        if self.int8 and source.spec is not CODE_HEAD:
            # Text encoders have a few huge channels; smoothing them halves BERT's error, and does nothing for Swin.
            smoothing_inputs = source.batches(self.shapes)[1] if source.spec is TEXT_ENCODER else None
            products = with_matrix_products(graph) if source.spec in OCR_STAGES else graph
            try:
                return write(quantized(products, smoothing_inputs))
            except ParityError as error:
                log.info("  int8 is not accurate enough (%s), so this stage stays fp32", error)
        write(graph)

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
