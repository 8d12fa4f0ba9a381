"""The page's server. It listens on loopback, and keeps nothing."""

import socket
from http import HTTPStatus
from typing import Any

import waitress
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from postmood.api.predictor import Predictor
from postmood.core.errors import PostmoodError
from postmood.core.image_sources import MAX_IMAGE_BYTES

_HOST = "127.0.0.1"
_TEXT_BYTES = 2**20
# The report's own styles and pictures are inline, and its frame inherits this.
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data: blob:; frame-ancestors 'none'"


def listening_socket(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise PostmoodError(f"cannot listen on {_HOST}:{port} ({error}); choose another --port") from error


def serve_page(predictor: Predictor, listener: socket.socket) -> None:
    waitress.serve(new_app(predictor), sockets=[listener])


def new_app(predictor: Predictor) -> Flask:
    app = Flask(__name__)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.config.update(
        TRUSTED_HOSTS=[_HOST, "localhost"],  # another site's name can be pointed at loopback
        MAX_CONTENT_LENGTH=MAX_IMAGE_BYTES + 2 * _TEXT_BYTES,
        MAX_FORM_MEMORY_SIZE=_TEXT_BYTES,
    )

    @app.get("/")
    def page() -> Response:
        response = app.send_static_file("page.html")
        response.headers["Content-Security-Policy"] = _POLICY
        return response

    @app.post("/predict")
    def predict() -> dict[str, Any]:
        return predictor.predict(**_posted()).to_dict()

    @app.post("/explain")
    def explain() -> dict[str, Any]:
        return {"html": predictor.explain(**_posted()).to_html()}

    @app.errorhandler(PostmoodError)
    def refused(error: PostmoodError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, HTTPStatus.UNPROCESSABLE_ENTITY

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> tuple[dict[str, str | None], int]:
        too_large = error.code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        reason = (
            f"the post is too large; an image may have {MAX_IMAGE_BYTES:,} bytes" if too_large else error.description
        )
        return {"error": reason}, error.code or HTTPStatus.INTERNAL_SERVER_ERROR

    return app


def _posted() -> dict[str, Any]:
    if request.origin not in (None, request.host_url.rstrip("/")):
        abort(HTTPStatus.FORBIDDEN, "only postmood's own page may call this")
    image = request.files.get("image")
    # A form sends every line break as CRLF.
    texts = {name: request.form[name].replace("\r\n", "\n") for name in ("text", "ocr_text") if name in request.form}
    return {"image": image.read() if image else None, **texts}
