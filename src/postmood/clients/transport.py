"""What a client needs from a protocol."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike

from postmood.core.errors import PostError, PostmoodError
from postmood.core.protocol import BAD_POST, REFUSED
from postmood.core.stages import Arrays


class NoAnswerError(PostmoodError):
    """The server or the connection failed, in a way that another try may get past."""


class RefusedError(NoAnswerError):
    """The server is up, but too busy or stopping."""


@dataclass(frozen=True)
class Connection:
    address: str
    uses_tls: bool = False
    headers: Mapping[str, str] | None = None
    ca_file: str | PathLike[str] | None = None


class Transport(ABC):
    """One try at one request. Safe to share between threads."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @abstractmethod
    def infer(self, model: str, inputs: Arrays, timeout: float) -> Arrays: ...

    @abstractmethod
    def close(self) -> None: ...

    def failure(self, message: str, *, is_final: bool = False) -> PostmoodError:
        if reason := message.partition(BAD_POST)[2]:
            return PostError(reason)
        kind = RefusedError if REFUSED in message else PostmoodError if is_final else NoAnswerError
        return kind(f"no answer from the server at {self.connection.address}: {message}")
