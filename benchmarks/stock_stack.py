"""The baseline: paddleocr, then the same checkpoint in eager fp32 PyTorch. Runs in paddleocr's environment."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from loadtest.workload import load_posts, timed_calls
from postmood import Post
from postmood.core.checkpoint import Checkpoint
from postmood.core.parallel import chunked, usable_cores
from postmood.core.stages import CODE_HEAD, Array, padded
from postmood.export.ocr_weights import DETECTOR_FOLDER, RECOGNIZER_FOLDER, ocr_models_folder
from postmood.preprocess.images import decode_image, resized
from postmood.preprocess.text import clean_text
from postmood.preprocess.tokens import TextTokenizer

LINE_BATCHES = (1, 6)
POST_BATCHES = (1, 4, 16)


def paddle_reader(threads: int, line_batch: int) -> Callable[[bytes], tuple[Array, str]]:
    os.environ["PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK"] = "True"
    from paddleocr import PaddleOCR

    models = ocr_models_folder()
    ocr = PaddleOCR(
        text_detection_model_name="PP-OCRv6_small_det",
        text_detection_model_dir=str(models / DETECTOR_FOLDER),
        text_recognition_model_name="PP-OCRv6_small_rec",
        text_recognition_model_dir=str(models / RECOGNIZER_FOLDER),
        text_recognition_batch_size=line_batch,
        use_doc_orientation_classify=False,
        use_doc_unwarping=False,
        use_textline_orientation=False,
        engine="onnxruntime",
        engine_config={"intra_op_num_threads": threads},
        device="cpu",
    )

    def read(image: bytes) -> tuple[Array, str]:
        pixels = decode_image(image)
        return pixels, "\n".join(ocr.predict(np.ascontiguousarray(pixels[..., ::-1]))[0]["rec_texts"])

    return read


def eager_classifier(model: str, threads: int) -> Callable[[Sequence[tuple[Array, str, str]]], Any]:
    import torch

    from postmood.network.model import Network

    torch.set_num_threads(threads)
    checkpoint = Checkpoint.find(model)
    network, side = Network.load(checkpoint), checkpoint.manifest.image_side
    tokenize = TextTokenizer(network.tokenizer_json(), checkpoint.manifest)
    head, version = network.stages()[CODE_HEAD], checkpoint.manifest.format_version

    def encode(texts: Sequence[str], is_ocr: bool) -> tuple[torch.Tensor, torch.Tensor]:
        sequences = [tokenize(clean_text(text, version), is_ocr=is_ocr).windows[0] for text in texts]
        lengths = torch.tensor([[len(ids)] for ids in sequences])
        token_ids = torch.from_numpy(np.stack([padded(ids, (int(lengths.max()),)) for ids in sequences]))
        return network.text_encoder(token_ids, lengths), lengths

    @torch.inference_mode()
    def classify(batch: Sequence[tuple[Array, str, str]]) -> Any:
        images, ocr_texts, texts = zip(*batch, strict=True)
        features = network.image_encoder(torch.from_numpy(np.stack([resized(image, side, side) for image in images])))
        has_image = torch.ones(len(batch), 1)
        return head(features, has_image, *encode(texts, False), *encode(ocr_texts, True))[0]

    return classify


def time_share(
    model: str, posts: list[Post], setting: dict[str, Any], barrier: Any
) -> dict[str, dict[int, list[float]]]:
    """One process's seconds for each item, for each half of the work and batch size. Processes start each together."""
    seconds: dict[str, dict[int, list[float]]] = {"ocr": {}, "network": {}}
    threads = usable_cores() // setting["processes"]

    def timed(half: str, batch: int, work: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        work(items[0])
        barrier.wait(600)
        results, seconds[half][batch] = timed_calls(work, items)
        return results

    for batch in setting["line_batches"]:
        read = timed("ocr", batch, paddle_reader(threads, batch), [post.image_bytes() for post in posts])
    rows = [(pixels, ocr_text, post.text or "") for (pixels, ocr_text), post in zip(read, posts, strict=True)]
    classify = eager_classifier(model, threads)
    for batch in setting["post_batches"]:
        timed("network", batch, classify, list(chunked(rows, batch)))
    return seconds


def _shares(model: str, posts: str, setting: dict[str, Any]) -> list[dict[str, dict[int, list[float]]]]:
    context, processes, loaded = multiprocessing.get_context("spawn"), setting["processes"], load_posts(Path(posts))
    with context.Manager() as manager, context.Pool(processes) as pool:
        barrier = manager.Barrier(processes)
        jobs = [(model, loaded[index::processes], setting, barrier) for index in range(processes)]
        return pool.starmap(time_share, jobs, chunksize=1)


def throughput(model: str, posts: str, setting: dict[str, Any]) -> tuple[float, dict[str, Any]]:
    """Posts a second at the best of the setting's batch sizes, and the setting with those alone."""
    shares = _shares(model, posts, setting)
    # The mean, not the slowest process: a shared queue would even out the shares.
    (ocr, line_batch), (network, post_batch) = (
        min((np.mean([sum(share[half][batch]) for share in shares]), batch) for batch in shares[0][half])
        for half in ("ocr", "network")
    )
    count = sum(len(share["ocr"][line_batch]) for share in shares)
    return count / (ocr + network), setting | {"line_batches": [line_batch], "post_batches": [post_batch]}


def best_setting(model: str, posts: str) -> dict[str, Any]:
    cores, batches = usable_cores(), {"line_batches": LINE_BATCHES, "post_batches": POST_BATCHES}
    tried = [throughput(model, posts, {"processes": n} | batches) for n in sorted({1, max(1, cores // 2), cores})]
    return max(tried, key=lambda one: one[0])[1]


def latencies(model: str, posts: str, setting: dict[str, Any]) -> list[float]:
    """Of one post at a time, on all the cores."""
    [share] = _shares(model, posts, setting | {"processes": 1, "post_batches": [1]})
    return np.add(share["ocr"][setting["line_batches"][0]], share["network"][1]).tolist()


def readings(posts: str, line_batch: int) -> list[str]:
    read = paddle_reader(usable_cores(), line_batch)
    return [read(post.image_bytes())[1] for post in load_posts(Path(posts))]


def one_answer(model: str, image: str, text: str) -> list[float]:
    pixels, ocr_text = paddle_reader(usable_cores(), 1)(Path(image).read_bytes())
    return eager_classifier(model, usable_cores())([(pixels, ocr_text, text)])[0].tolist()


def call(python: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """One of this module's functions, run by the `python` that has paddleocr."""
    with tempfile.NamedTemporaryFile() as report:
        command = [python, "-m", __name__, function.__name__, json.dumps(arguments, default=str), report.name]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode:
            raise SystemExit(f"the stock stack failed:\n{run.stderr}")
        return json.load(report)


if __name__ == "__main__":
    name, encoded, output = sys.argv[1:]
    Path(output).write_text(json.dumps(globals()[name](*json.loads(encoded))))
