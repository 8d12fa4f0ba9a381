"""Small and large inputs through each interface, and the long-running commands."""

import io
from argparse import Namespace
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from PIL import Image, ImageDraw, ImageFont

from loadtest.temporary_server import temporary_server
from loadtest.workload import in_memory, latencies, load_posts, run_command, write_posts
from postmood import Client, Pipeline, Post
from postmood.export.ocr_weights import FOLDER_VARIABLE, ocr_models_folder
from postmood.research.datasets.mvsa import LABELS_FILE
from postmood.research.evaluation.text_tables import Table

_SCREENSHOT_LINES = 100


def _saved(image: Image.Image, format: str) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format, quality=90)
    return buffer.getvalue()


def _enlarged(post: Post) -> Post:
    image = Image.open(io.BytesIO(post.image_bytes())).convert("RGB")
    return replace(post, image=_saved(image.resize((4032, 3024)), "JPEG"))


def _screenshot(posts: list[Post]) -> Post:
    image, font = Image.new("RGB", (1080, 60 * _SCREENSHOT_LINES), "white"), ImageFont.load_default(32)
    for line, post in enumerate(islice(cycle(posts), _SCREENSHOT_LINES)):
        ImageDraw.Draw(image).text((30, 60 * line + 10), ascii(post.text)[1:50], "black", font)
    return Post(image=_saved(image, "PNG"), text="look at this thread")


def kinds_of_input(posts: list[Post], arguments: Namespace, scratch: Path) -> Table:
    """One post at a time, with the first model."""
    loaded, model = in_memory(posts[:20]), arguments.models[0]
    kinds = {
        "a text alone": [Post(text=f"so {post.text}") for post in loaded],
        "a photo and its text": loaded,
        "a meme": [Post(image=meme.image) for meme in load_posts(arguments.memes, 20)] if arguments.memes else [],
        "12 megapixels": [_enlarged(post) for post in loaded[:5]],
        f"a screenshot of {_SCREENSHOT_LINES} lines": [_screenshot(posts)],
    }
    table: list[list[object]] = [["median ms", "Python", "gRPC", "HTTP", "command line", "its memory"]]
    with temporary_server(model, "cpu") as (server, _), Client(server.grpc) as grpc, Client(server.http) as http:
        predictors = Pipeline(model), grpc, http
        for name, some in filter(lambda kind: kind[1], kinds.items()):
            seconds = [median(latencies(predictor, some)) for predictor in predictors]
            (scratch / "image").write_bytes(some[0].image_bytes())
            image = ["--image", scratch / "image"] if some[0].image else []
            command = ["predict", "--model", model, f"--text={some[0].text or ''}", *image]
            seconds.append(median(run_command(*command)[0] for _ in range(3)))
            _, gigabytes = run_command(*command, watch_memory=True)
            table.append([name, *(f"{1000 * one:,.0f}" for one in seconds), f"{gigabytes:.2f} GB"])
    return table


def commands(posts: list[Post], arguments: Namespace, scratch: Path) -> Table:
    model, post, count = arguments.models[0], posts[0], min(len(posts), arguments.bulk)
    bulk = write_posts(posts[:count], scratch / "posts.jsonl")
    table: list[list[object]] = [["", "seconds", "memory"]]

    def add(name: str, *command: object, **environment: str) -> None:
        seconds, gigabytes = run_command(*command, watch_memory=True, **environment)
        table.append([name, f"{seconds:.1f}", f"{gigabytes:.2f} GB"])

    add(f"predict, a file of {count:,} posts", "predict", bulk, "--model", model, "-o", scratch / "results.csv")
    add("explain, one post", "explain", "--model", model, "--image", post.image, f"--text={post.text}")
    empty = {"POSTMOOD_CACHE": str(scratch / "cache"), FOLDER_VARIABLE: str(ocr_models_folder())}
    add("export, with an empty cache", "export", "--model", model, "-o", scratch / "repository", **empty)
    add("export, again", "export", "--model", model, "-o", scratch / "again", **empty)
    if (arguments.posts / LABELS_FILE).is_file():
        add("train, `frozen`", "train", arguments.posts, "--recipe", "frozen", "-o", scratch / "model", **empty)
    return table
