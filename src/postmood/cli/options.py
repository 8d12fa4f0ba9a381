"""Options that several subcommands take."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path

from postmood.api.pipeline import Pipeline
from postmood.api.predictor import Predictor
from postmood.backends.targets import CPU, TARGETS
from postmood.clients.client import DEFAULT_TIMEOUT, Client
from postmood.core.checkpoint import DEFAULT_MODELS
from postmood.core.errors import PostmoodError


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
    return Client(arguments.server, timeout=arguments.timeout, headers=headers, ca_file=arguments.ca_file)


def add_post_options(parser: ArgumentParser) -> None:
    parser.add_argument("--image", help="one post's image file")
    parser.add_argument("--text", help="one post's text")
    parser.add_argument("--ocr-text", help="the text in the image, in place of OCR; '' for none")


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
