"""Sentiment of social posts and memes: `Pipeline` runs in this process, `Client` calls a server."""

from postmood.clients.async_client import AsyncClient
from postmood.clients.client import Client
from postmood.errors import PostError, PostmoodError
from postmood.explanation.result import Explanation
from postmood.files.posts import read_posts
from postmood.pipeline import Pipeline
from postmood.posts import Failure, Post, Result

__all__ = [
    "AsyncClient",
    "Client",
    "Explanation",
    "Failure",
    "Pipeline",
    "Post",
    "PostError",
    "PostmoodError",
    "Result",
    "read_posts",
]
