"""The page's server. It listens on loopback, and keeps nothing."""

import socket
from http import HTTPStatus
from typing import Any

from flask import Flask, Response, abort, request, send_from_directory
from waitress.server import create_server
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from postmood.api.predictor import Predictor
from postmood.core.errors import PostError, PostmoodError
from postmood.core.image_sources import MAX_IMAGE_BYTES
from postmood.core.pages import jpeg_url, rendered
from postmood.core.posts import Post
from postmood.examples import POSTS_FILE
from postmood.explanation.picture import small_jpeg
from postmood.files.posts import read_posts
from postmood.preprocess.prepare import MAX_CHARACTERS, prepare

_HOST = "127.0.0.1"
# Both texts fit in this at their longest, so a post within its limits is never too large.
_TEXT_BYTES = 2 * 2**20


def listening_socket(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise PostmoodError(f"cannot listen on {_HOST}:{port} ({error}); choose another --port") from error


def page_server(predictor: Predictor, listener: socket.socket) -> Any:
    """A waitress server, which serves from `run` until Ctrl-C."""
    # Only by reading ahead does waitress notice that a browser has given up on a request.
    return create_server(new_app(predictor), sockets=[listener], channel_request_lookahead=1)


def new_app(predictor: Predictor) -> Flask:
    app = Flask(__name__)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.config.update(
        TRUSTED_HOSTS=[_HOST, "localhost"],  # Another site's name can be pointed at loopback.
        MAX_CONTENT_LENGTH=MAX_IMAGE_BYTES + _TEXT_BYTES,
        MAX_FORM_MEMORY_SIZE=None,
    )

    @app.get("/")
    def page() -> tuple[str, dict[str, str]]:
        html = rendered("ui/page.html", examples=read_posts(POSTS_FILE), most_bytes=MAX_IMAGE_BYTES)
        return html, {"Content-Security-Policy": "frame-ancestors 'none'"}

    @app.get("/examples/<name>")
    def example(name: str) -> Response:
        return send_from_directory(POSTS_FILE.parent, name)

    @app.post("/preview")
    def preview() -> dict[str, str | None]:
        pixels = prepare(*Post(**_posted()).encoded()).pixels
        return {"picture": None if pixels is None else jpeg_url(small_jpeg(pixels))}

    @app.post("/predict")
    def predict() -> dict[str, Any]:
        result = predictor.predict(**_posted())
        return result.to_dict() | {"html": rendered("ui/answer.html", result=result)}

    @app.post("/explain")
    def explain() -> dict[str, Any]:
        explanation = predictor.explain(**_posted(), cancelled=request.environ.get("waitress.client_disconnected"))
        return {"html": explanation.to_html()}

    @app.errorhandler(PostmoodError)
    def refused(error: PostmoodError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, HTTPStatus.UNPROCESSABLE_ENTITY

    @app.errorhandler(RequestEntityTooLarge)
    def too_large(error: RequestEntityTooLarge) -> tuple[dict[str, str], int]:
        limits = f"a text may have {MAX_CHARACTERS:,} characters, and the images {MAX_IMAGE_BYTES:,} bytes"
        return {"error": f"the post is too large: {limits}"}, HTTPStatus.REQUEST_ENTITY_TOO_LARGE

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> tuple[dict[str, str | None], int]:
        return {"error": error.description}, error.code or HTTPStatus.INTERNAL_SERVER_ERROR

    return app


def _posted() -> dict[str, Any]:
    if request.origin not in (None, request.host_url.rstrip("/")):
        abort(HTTPStatus.FORBIDDEN, "only postmood's own page may call this")
    # A form sends every line break as CRLF.
    texts = {name: request.form[name].replace("\r\n", "\n") for name in ("text", "ocr_text") if name in request.form}
    return {"image": [_content(file) for file in request.files.getlist("image")], **texts}


def _content(file: FileStorage) -> bytes:
    if not (content := file.read()):
        raise PostError(f"the image file {file.filename} is empty")
    return content
