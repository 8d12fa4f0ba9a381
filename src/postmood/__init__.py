"""Sentiment of social posts and memes: `Pipeline` runs in this process, `Client` calls a server."""

from postmood.api.pipeline import Pipeline
from postmood.clients.async_client import AsyncClient
from postmood.clients.client import Client
from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import Failure, Post, Result
from postmood.explanation.result import Explanation
from postmood.files.fetch import fetch_images
from postmood.files.posts import read_posts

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
    "fetch_images",
    "read_posts",
]
