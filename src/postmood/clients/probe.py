"""A real inference through every stage. Triton's own health checks still pass when a backend process is dead."""

import secrets
from contextlib import suppress
from math import isclose

from postmood.clients.transport import RefusedError, Transport
from postmood.core.errors import PostmoodError
from postmood.core.posts import Post
from postmood.core.protocol import ENSEMBLE, first_result, inputs_of
from postmood.examples import PROBE_IMAGE


def probe(transport: Transport, timeout: float, model: str = ENSEMBLE) -> None:
    """Raise unless the server answers soundly. A refusal passes, since only a working server can be busy."""
    # The text is new each time, so that the response cache cannot answer.
    post = Post(image=PROBE_IMAGE, text=f"probe {secrets.token_hex(6)}")
    with suppress(RefusedError):
        result = first_result(None, transport.infer(model, inputs_of(post), timeout))
        if not isclose(sum(result.probabilities.values()), 1, abs_tol=0.01) or not result.ocr_text:
            raise PostmoodError(f"the server's answer to a probe is not sound: {result}")
