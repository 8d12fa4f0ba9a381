"""The baseline: paddleocr, then the same checkpoint in eager fp32 PyTorch. Runs in paddleocr's environment."""

import argparse
import json
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from loadtest.workload import load_posts
from postmood import Post
from postmood.checkpoint import Checkpoint
from postmood.ocr.weights import DETECTOR_FOLDER, RECOGNIZER_FOLDER, ocr_models_folder
from postmood.parallel import chunked, usable_cores
from postmood.preprocess.images import decode_image, resized
from postmood.preprocess.text import clean_text
from postmood.preprocess.tokens import TextTokenizer
from postmood.stages import Array, padded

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
    tokenize = TextTokenizer(network.tokenizer_json(), checkpoint.manifest.text_length)

    def encode(texts: Sequence[str], is_ocr: bool) -> tuple[torch.Tensor, torch.Tensor]:
        sequences = [tokenize(clean_text(text), is_ocr=is_ocr).ids for text in texts]
        lengths = torch.tensor([[len(ids)] for ids in sequences])
        token_ids = torch.from_numpy(np.stack([padded(ids, (int(lengths.max()),)) for ids in sequences]))
        return network.text_encoder(token_ids, lengths), lengths

    @torch.inference_mode()
    def classify(batch: Sequence[tuple[Array, str, str]]) -> Any:
        images, ocr_texts, texts = zip(*batch, strict=True)
        features = network.image_encoder(torch.from_numpy(np.stack([resized(image, side, side) for image in images])))
        has_image = torch.ones(len(batch), 1)
        return network.head(features, has_image, *encode(texts, False), *encode(ocr_texts, True))[0].softmax(1)

    return classify


def time_share(model: str, posts: list[Post], threads: int, barrier: Any) -> dict[str, dict[int, float]]:
    """One process's seconds for each half of the work at each batch size; all processes start each together."""
    seconds: dict[str, dict[int, float]] = {"ocr": {}, "network": {}}

    def timed(half: str, batch: int, work: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        work(items[0])
        barrier.wait(600)
        start = time.perf_counter()
        results = [work(item) for item in items]
        seconds[half][batch] = time.perf_counter() - start
        return results

    for batch in LINE_BATCHES:
        read = timed("ocr", batch, paddle_reader(threads, batch), [post.image_bytes() for post in posts])
    rows = [(pixels, ocr_text, post.text or "") for (pixels, ocr_text), post in zip(read, posts, strict=True)]
    classify = eager_classifier(model, threads)
    for batch in POST_BATCHES:
        timed("network", batch, classify, list(chunked(rows, batch)))
    return seconds


def settings_tried(model: str, posts: list[Post]) -> list[dict[str, Any]]:
    context, cores, tried = multiprocessing.get_context("spawn"), usable_cores(), []
    for processes in sorted({1, max(1, cores // 2), cores}):
        with context.Manager() as manager, context.Pool(processes) as pool:
            barrier = manager.Barrier(processes)
            jobs = [(model, posts[index::processes], cores // processes, barrier) for index in range(processes)]
            shares = pool.starmap(time_share, jobs, chunksize=1)
        # The mean, not the slowest process: a shared queue would even out the shares.
        (ocr, line_batch), (network, post_batch) = (
            min((np.mean([share[half][batch] for share in shares]), batch) for batch in shares[0][half])
            for half in ("ocr", "network")
        )
        setting = (
            f"{processes} processes of {cores // processes} threads, line batch {line_batch}, post batch {post_batch}"
        )
        tried.append({"setting": setting, "posts_per_second": len(posts) / (ocr + network)})
    return tried


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "posts", "limit", "memes", "report"):
        parser.add_argument(f"--{name}", required=name != "memes")
    arguments = parser.parse_args()
    report: dict[str, Any] = {
        "speed": settings_tried(arguments.model, load_posts(Path(arguments.posts), int(arguments.limit)))
    }
    if arguments.memes:
        # Lines in a batch are padded to the widest, which changes what is read.
        readers = (paddle_reader(usable_cores(), batch) for batch in LINE_BATCHES)
        memes = load_posts(Path(arguments.memes))
        report["memes"] = [[read(meme.image_bytes())[1] for meme in memes] for read in readers]
    Path(arguments.report).write_text(json.dumps(report))


if __name__ == "__main__":
    main()
