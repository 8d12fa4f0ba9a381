"""Errors whose messages are written for users."""

from collections.abc import Iterator
from contextlib import contextmanager


class PostmoodError(Exception):
    """Something that the user can put right; the message says what."""


class PostError(PostmoodError):
    """One post cannot be scored. Other posts are not affected."""


class CancelledError(PostmoodError):
    """The caller no longer wants the answer, so the work was stopped."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a missing optional package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise PostmoodError(
            f"this needs postmood's '{extra}' extra ({error.name} is not installed); "
            f'in a clone, run: pip install ".[{extra}]"'
        ) from error
