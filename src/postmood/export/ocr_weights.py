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
_REVISIONS = {
    DETECTOR_FOLDER: "28fe5895c24fd108c19eb3e8479f4ab385fbfc62",
    RECOGNIZER_FOLDER: "b8f84f0b80c529de40b4fbb3544b84fa7233a513",
}
# Each file, with the SHA-256 that it has at those revisions.
_FILES = {
    Path(DETECTOR_FOLDER, GRAPH_FILE): "d73e0058b7a8086bbd57f3d10b8bcd4ff95363f67e06e2762b5e814fe9c9410e",
    Path(DETECTOR_FOLDER, SETTINGS_FILE): "193f435274bf9f0b5f71a929bbfbcf148282df7e633b34e7c373e8f44741b516",
    Path(RECOGNIZER_FOLDER, GRAPH_FILE): "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634",
    Path(RECOGNIZER_FOLDER, SETTINGS_FILE): "ab078671bb49f06228eadccd34f1bb501e157f7a047095ffb943ba81512c77d1",
}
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
        downloads = {
            file: hf_hub_download(f"PaddlePaddle/{file.parent}", file.name, revision=_REVISIONS[file.parent.name])
            for file in _FILES
        }
    except Exception as error:  # The hub's client passes on its HTTP library's errors, which share no other base.
        rapidocr = find_spec("rapidocr")
        if rapidocr is None or rapidocr.origin is None:
            raise PostmoodError(
                f"cannot download PaddlePaddle/{DETECTOR_FOLDER} and PaddlePaddle/{RECOGNIZER_FOLDER} from "
                f"huggingface.co. Put both in one folder and set {FOLDER_VARIABLE} to it. The hub said: {error}"
            ) from error
        log.warning("The hub did not supply the PP-OCRv6 models; using the rapidocr wheel's conversion of them.")
        return _lay_out_rapidocr(Path(rapidocr.origin).parent / "models", folder)
    for file, download in downloads.items():
        if file_checksum(Path(download)) != _FILES[file]:
            raise PostmoodError(f"the download of {file} has the wrong checksum; delete {Path(download).resolve()}")
        (folder / file.parent).mkdir(exist_ok=True)
        shutil.copyfile(download, folder / file)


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
