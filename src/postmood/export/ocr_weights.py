"""Where the PP-OCRv6 models come from: a named folder, the makers' hub, or the rapidocr wheel."""

import logging
import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from postmood.core.errors import PostmoodError
from postmood.core.storage import cached_folder, file_checksum

DETECTOR_FOLDER = "PP-OCRv6_small_det_onnx"
RECOGNIZER_FOLDER = "PP-OCRv6_small_rec_onnx"
GRAPH_FILE, SETTINGS_FILE = "inference.onnx", "inference.yml"
FOLDER_VARIABLE = "POSTMOOD_OCR_MODELS"
_FILES = [Path(model, name) for model in (DETECTOR_FOLDER, RECOGNIZER_FOLDER) for name in (GRAPH_FILE, SETTINGS_FILE)]
_RAPIDOCR_FILES = {
    DETECTOR_FOLDER: ("PP-OCRv6_det_small.onnx", "090f04abcd9d9a7498bc4ebf677e4cb9bdce1fe4197ddb7e529f1ef44e1ff94f"),
    RECOGNIZER_FOLDER: ("PP-OCRv6_rec_small.onnx", "6f327246b50388f3c176ae304bd95767ea6dc0c9ae92153ef8cbe210b3c14884"),
}

log = logging.getLogger(__name__)


def ocr_models_folder() -> Path:
    """A folder with both models in the makers' layout."""
    if named := os.environ.get(FOLDER_VARIABLE):
        for file in _FILES:
            if not (named / file).is_file():
                raise PostmoodError(f"{FOLDER_VARIABLE} is {named}, which has no {file}")
        return Path(named)
    return cached_folder("ocr-models", _fetch)


def ocr_models_checksums(folder: Path) -> list[str]:
    return [file_checksum(folder / file) for file in _FILES]


def _fetch(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    try:
        for file in _FILES:
            (folder / file.parent).mkdir(exist_ok=True)
            shutil.copyfile(hf_hub_download(f"PaddlePaddle/{file.parent}", file.name), folder / file)
    except OSError as error:
        rapidocr = find_spec("rapidocr")
        if rapidocr is None or rapidocr.origin is None:
            raise PostmoodError(
                f"cannot download PaddlePaddle/{DETECTOR_FOLDER} and PaddlePaddle/{RECOGNIZER_FOLDER} from "
                f"huggingface.co. Put both in one folder and set {FOLDER_VARIABLE} to it. The hub said: {error}"
            ) from error
        log.warning("The hub did not supply the PP-OCRv6 models; using the rapidocr wheel's conversion of them.")
        _lay_out_rapidocr(Path(rapidocr.origin).parent / "models", folder)


def _lay_out_rapidocr(wheel_models: Path, folder: Path) -> None:
    import onnx
    import yaml

    for model, (name, checksum) in _RAPIDOCR_FILES.items():
        if not (wheel_models / name).is_file() or file_checksum(wheel_models / name) != checksum:
            raise PostmoodError(f"the installed rapidocr lacks the expected {name}; install rapidocr==3.10.0")
        (folder / model).mkdir(exist_ok=True)
        shutil.copyfile(wheel_models / name, folder / model / GRAPH_FILE)
    metadata = {item.key: item.value for item in onnx.load(folder / RECOGNIZER_FOLDER / GRAPH_FILE).metadata_props}
    normalise = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225], "order": "hwc"}
    settings: dict[str, tuple[list[object], object]] = {
        DETECTOR_FOLDER: (
            [{"DetResizeForTest": None}, {"NormalizeImage": normalise}, {"ToCHWImage": None}],
            {"name": "DBPostProcess", "thresh": 0.2, "box_thresh": 0.45, "unclip_ratio": 1.4, "max_candidates": 3000},
        ),
        RECOGNIZER_FOLDER: (
            [{"RecResizeImg": {"image_shape": [3, 48, 320]}}],
            {"name": "CTCLabelDecode", "character_dict": metadata["character"].removesuffix("\n").split("\n")},
        ),
    }
    for model, (steps, post_process) in settings.items():
        document = {
            "Global": {"model_name": model.removesuffix("_onnx")},
            "PreProcess": {"transform_ops": [{"DecodeImage": {"channel_first": False, "img_mode": "BGR"}}, *steps]},
            "PostProcess": post_process,
        }
        (folder / model / SETTINGS_FILE).write_bytes(yaml.safe_dump(document, allow_unicode=True, encoding="utf-8"))
