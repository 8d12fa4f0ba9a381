"""The makers' OCR graphs, wrapped to take bytes and give small answers."""

from pathlib import Path

import numpy as np
import onnx
import yaml
from onnx import compose, parser

from postmood.core.stages import DETECTOR, LINE_HEIGHT, RECOGNIZER, Array, Arrays, Stage, StageSpec
from postmood.export.graphs.probing import session_for
from postmood.export.graphs.simplify import simplified
from postmood.export.ocr_weights import DETECTOR_FOLDER, GRAPH_FILE, RECOGNIZER_FOLDER, SETTINGS_FILE

_OPSET = 17
_FOLDERS = {DETECTOR: DETECTOR_FOLDER, RECOGNIZER: RECOGNIZER_FOLDER}
_INPUT_DIMS = {DETECTOR: "height, width", RECOGNIZER: f"{LINE_HEIGHT}, line_width"}
# A gap spreads its space over several steps and loses each to the blank, so a space needs only this probability.
_LIKELY_SPACE = 0.1
_ENDINGS = {
    DETECTOR: """
        ending (float[batch, 1, height, width] scores) => (uint8[batch, height, width] text_map)
        <float full_scale = {255.0}, int64[1] channel_axis = {1}> {
            plane = Squeeze(scores, channel_axis)
            levels = Mul(plane, full_scale)
            text_map = Cast<to = 2>(levels)
        }""",
    RECOGNIZER: f"""
        ending (float[batch, steps, alphabet] scores)
            => (int32[batch, steps] symbols, float[batch, steps] confidences)
        <int64 blank = {{0}}, int64[1] space = {{-1}}, int64[1] last_axis = {{2}},
         float likely = {{{_LIKELY_SPACE}}}> {{
            best = ArgMax<axis = 2, keepdims = 0>(scores)
            is_blank = Equal(best, blank)
            space_column = Gather<axis = 2>(scores, space)
            space_scores = Squeeze(space_column, last_axis)
            is_likely = Greater(space_scores, likely)
            is_space = And(is_blank, is_likely)
            chosen = Where(is_space, space, best)
            symbols = Cast<to = 6>(chosen)
            confidences = ReduceMax<axes = [2], keepdims = 0>(scores)
        }}""",
}


def source_graph(models: Path, spec: StageSpec) -> Path:
    return models / _FOLDERS[spec] / GRAPH_FILE


def read_alphabet(models: Path) -> list[str]:
    """The recogniser's symbols: the CTC blank, its dictionary, then the space, which is also symbol -1."""
    settings = yaml.safe_load((models / RECOGNIZER_FOLDER / SETTINGS_FILE).read_bytes())
    return ["", *map(str, settings["PostProcess"]["character_dict"]), " "]


def normalisation(models: Path, spec: StageSpec) -> tuple[Array, Array]:
    """The mean and deviation of the source graph's BGR channels, on the scale of 0 to 255."""
    if spec is RECOGNIZER:
        return np.full(3, 127.5), np.full(3, 127.5)
    steps = yaml.safe_load((models / DETECTOR_FOLDER / SETTINGS_FILE).read_bytes())["PreProcess"]["transform_ops"]
    settings = next(step["NormalizeImage"] for step in steps if "NormalizeImage" in step)
    return 255 * np.array(settings["mean"]), 255 * np.array(settings["std"])


def stage_graph(models: Path, spec: StageSpec) -> onnx.ModelProto:
    core = onnx.version_converter.convert_version(onnx.load(source_graph(models, spec)), _OPSET)
    core = compose.add_prefix(simplified(core), "core/")
    del core.metadata_props[:]
    del core.graph.value_info[:]
    mean, deviation = (", ".join(map(str, values)) for values in normalisation(models, spec))
    beginning = f"""
        beginning (uint8[batch, {_INPUT_DIMS[spec]}, 3] pixels) => (float[batch, 3, {_INPUT_DIMS[spec]}] normalised)
        <int64[3] reversed = {{2, 1, 0}},
         float[1, 3, 1, 1] mean = {{{mean}}}, float[1, 3, 1, 1] deviation = {{{deviation}}}> {{
            floats = Cast<to = 1>(pixels)
            rgb = Transpose<perm = [0, 3, 1, 2]>(floats)
            bgr = Gather<axis = 1>(rgb, reversed)
            centred = Sub(bgr, mean)
            normalised = Div(centred, deviation)
        }}"""
    header = f'<ir_version: {core.ir_version}, opset_import: ["" : {_OPSET}]>'
    source_input, source_output = core.graph.input[0].name, core.graph.output[0].name
    model = compose.merge_models(parser.parse_model(header + beginning), core, [("normalised", source_input)])
    model = compose.merge_models(model, parser.parse_model(header + _ENDINGS[spec]), [(source_output, "scores")])
    del model.opset_import[1:]  # merging repeats the one opset
    return model


def reference_stage(models: Path, spec: StageSpec) -> Stage:
    """The makers' graph as it is, with NumPy doing what `stage_graph` adds around it."""
    source = session_for(source_graph(models, spec))
    mean, deviation = normalisation(models, spec)

    def run(inputs: Arrays) -> Arrays:
        normalised = ((inputs["pixels"][..., ::-1] - mean) / deviation).transpose(0, 3, 1, 2).astype(np.float32)
        name = source.get_inputs()[0].name
        scores = np.concatenate([output for row in normalised for output in source.run(None, {name: row[None]})])
        if spec is DETECTOR:
            return {"text_map": (scores[:, 0] * 255).astype(np.uint8)}
        best = scores.argmax(2).astype(np.int32)
        best[(best == 0) & (scores[..., -1] > _LIKELY_SPACE)] = -1
        return {"symbols": best, "confidences": scores.max(2)}

    return run
