"""Sentiment of social posts and memes: `Pipeline` runs in this process, `Client` calls a server."""

from postmood.client import Client
from postmood.errors import PostError, PostmoodError
from postmood.pipeline import Pipeline
from postmood.post_files import read_posts
from postmood.posts import Failure, Post, Result

__all__ = ["Client", "Failure", "Pipeline", "Post", "PostError", "PostmoodError", "Result", "read_posts"]
