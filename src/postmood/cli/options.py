"""Options that several subcommands take."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from postmood.api.pipeline import Pipeline
from postmood.api.predictor import Predictor
from postmood.backends.targets import CPU, TARGETS
from postmood.clients.client import DEFAULT_TIMEOUT, Client
from postmood.core.checkpoint import DEFAULT_MODELS
from postmood.core.errors import PostmoodError
from postmood.core.posts import Failure, Post
from postmood.files.columns import Columns
from postmood.files.fetch import Fetcher, fetch_images
from postmood.research.datasets.own_file import Reading


class StoreOnce(Action):
    """The action of every option that takes one value. By default, argparse keeps the last of two in silence."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None) -> None:
        given = vars(namespace).setdefault("options_given", set())
        if self.dest in given and getattr(namespace, self.dest) != values:
            parser.error(f"{option} was given twice, and takes one value")
        given.add(self.dest)
        setattr(namespace, self.dest, values)


def add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        action="append",
        metavar="NAME_OR_FOLDER",
        help=f"the checkpoint; of several, the first that reads a post's script (default: {', '.join(DEFAULT_MODELS)})",
    )
    parser.add_argument("--target", choices=TARGETS, help=f"what runs the networks (default: {CPU.name})")


def models_and_target(arguments: Namespace) -> tuple[list[str], str]:
    return arguments.model or list(DEFAULT_MODELS), arguments.target or CPU.name


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"'{text}' is not a whole number above zero")
    return int(text)


def add_data_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a posts file with a label column, or a research data set's folder")
    parser.add_argument("--split", type=Path, metavar="FOLDER", help="MVSA's ids, in train.json, dev.json, test.json")
    add_column_options(parser)
    parser.add_argument("--label-column", metavar="C", help="the column with the labels (default: label)")
    add_fetch_options(parser)


def add_column_options(parser: ArgumentParser) -> None:
    several: dict[str, Any] = {"action": "extend", "nargs": "+", "metavar": "C"}
    parser.add_argument("--text-column", **several, help="the columns that together are a post's text; '' for none")
    parser.add_argument("--image-column", action="append", metavar="C", help="a column of images; '' for none")
    parser.add_argument("--id-column", metavar="C", help="the column of ids; '' to number the posts")
    parser.add_argument("--encoding", help="the posts file's, such as cp1250 (default: told from its content)")


def columns_for(arguments: Namespace) -> Columns:
    label = getattr(arguments, "label_column", None)
    return Columns(arguments.text_column, arguments.image_column, arguments.id_column, label)


def reading_for(arguments: Namespace) -> Reading:
    return Reading(columns_for(arguments), arguments.encoding, fetcher_for(arguments))


def add_fetch_options(parser: ArgumentParser) -> None:
    parser.add_argument("--fetch-images", action="store_true", help="download the images that are given as URLs")
    parser.add_argument(
        "--allow-private-addresses", action="store_true", help="download from this machine and its network too"
    )


def fetcher_for(arguments: Namespace) -> Fetcher | None:
    if arguments.allow_private_addresses and not arguments.fetch_images:
        raise PostmoodError("--allow-private-addresses needs --fetch-images")
    return partial(fetch_images, allow_private=arguments.allow_private_addresses) if arguments.fetch_images else None


def add_server_options(parser: ArgumentParser, default: str | None = None) -> None:
    parser.add_argument(
        "--server", default=default, help="HOST:PORT for gRPC, or a URL that starts grpcs://, http:// or https://"
    )
    parser.add_argument("--header", action="append", default=[], metavar="'NAME: VALUE'", help="sent with each post")
    parser.add_argument(
        "--ca-file", type=Path, help="the certificates that vouch for the server (default: public ones)"
    )
    parser.add_argument(
        "--timeout", type=positive_integer, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="for a post"
    )


def client_for(arguments: Namespace) -> Client:
    if not all(":" in header for header in arguments.header):
        raise PostmoodError("write a header as 'NAME: VALUE'")
    headers = {name.strip(): value.strip() for name, value in (header.split(":", 1) for header in arguments.header)}
    if len({name.lower() for name in headers}) < len(arguments.header):
        raise PostmoodError("two headers have one name; join their values in one --header")
    return Client(arguments.server, timeout=arguments.timeout, headers=headers, ca_file=arguments.ca_file)


def add_post_options(parser: ArgumentParser) -> None:
    parser.add_argument("--image", action="append", help="one post's image file; repeat it if the post has several")
    parser.add_argument("--text", help="one post's text")
    parser.add_argument("--ocr-text", help="the text in the image, in place of OCR; '' for none")
    add_fetch_options(parser)


def post_for(arguments: Namespace) -> Post:
    return Post(image=arguments.image, text=arguments.text, ocr_text=arguments.ocr_text)


def with_images_fetched(post: Post, arguments: Namespace) -> Post:
    [outcome] = fetch([post]) if (fetch := fetcher_for(arguments)) else [post]
    if isinstance(outcome, Failure):
        raise PostmoodError(outcome.error)
    return outcome


def add_predictor_options(parser: ArgumentParser) -> None:
    add_server_options(parser)
    add_model_options(parser)


def predictor_for(arguments: Namespace, threads: int = 1) -> Predictor:
    if not arguments.server:
        models, target = models_and_target(arguments)
        return Pipeline(models, target=target, threads=threads)
    if arguments.model or arguments.target:
        raise PostmoodError("a server runs the model that it was started with; leave out --model and --target")
    return client_for(arguments)


def check_output(arguments: Namespace, suffixes: Sequence[str]) -> None:
    output = arguments.output
    if output and output.suffix.lower() not in suffixes:
        raise PostmoodError(f"name the output {', '.join(suffixes[:-1])} or {suffixes[-1]}, not {output.name}")
    if output and output.exists() and not (arguments.overwrite and output.is_file()):
        raise PostmoodError(f"{output} already exists; pass --overwrite to replace it")
