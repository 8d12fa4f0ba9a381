"""What a client needs from a protocol."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike

from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import Post
from postmood.core.protocol import BAD_POST, BAD_REQUEST, ENSEMBLE, LIVE, PROBE, inputs_of
from postmood.core.stages import Arrays


class NoAnswerError(PostmoodError):
    """The server or the connection failed, in a way that another try may get past."""


class RefusedError(NoAnswerError):
    """The server is up, but too busy or stopping."""


class ServerError(NoAnswerError):
    """The server is up, but one of its models has failed."""


@dataclass(frozen=True)
class Connection:
    address: str
    uses_tls: bool = False
    headers: Mapping[str, str] | None = None
    ca_file: str | PathLike[str] | None = None


@dataclass(frozen=True)
class Request:
    ensemble: str
    inputs: Arrays
    parameters: dict[str, int | str] = field(default_factory=dict)


class Transport(ABC):
    """One try at one request. Safe to share between threads."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @abstractmethod
    def infer(self, request: Request, timeout: float) -> Arrays: ...

    @abstractmethod
    def close(self) -> None: ...

    def probe(self, timeout: float, checkpoints: str = LIVE) -> None:
        """Have the server run a post of its own through every stage, and raise unless that goes well."""
        self.infer(Request(ENSEMBLE, inputs_of(Post()), {PROBE: checkpoints}), timeout)

    def failure(self, message: str, kind: type[PostmoodError]) -> PostmoodError:
        """`kind` is what the status code says. Where the engine blames the request, its own words are the message."""
        for prefix, blamed in ((BAD_POST, PostError), (BAD_REQUEST, PostmoodError)):
            if reason := message.partition(prefix)[2]:
                return blamed(reason)
        return kind(f"no answer from the server at {self.connection.address}: {message}")
