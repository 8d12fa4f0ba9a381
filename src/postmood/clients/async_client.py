"""`Client` for asyncio."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any, Self

from postmood.api.inputs import as_post, as_posts
from postmood.clients.client import LOCAL_SERVER, Client
from postmood.core.parallel import READ_AHEAD
from postmood.core.posts import Failure, ImageSource, Outcome, Post, PostId, Result
from postmood.explanation.result import Explanation

Posts = Iterable[Any] | AsyncIterable[Any]


class AsyncClient:
    """`Client`'s options and methods. Files are read and requests made on its own threads, never on the event loop."""

    def __init__(self, server: str = LOCAL_SERVER, **options: Any) -> None:
        self._client = Client(server, **options)
        self._threads = ThreadPoolExecutor(self._client.workers)

    async def predict(
        self, image: ImageSource = None, text: str | None = None, *, ocr_text: str | None = None, id: PostId = None
    ) -> Result:
        call = partial(self._client.predict, image, text, ocr_text=ocr_text, id=id)
        return await asyncio.wrap_future(self._threads.submit(call))

    async def explain(self, image: ImageSource = None, text: str | None = None, **options: Any) -> Explanation:
        """Cancelling the task that awaits this also cancels the request."""
        ended = Event()
        options.setdefault("cancelled", ended.is_set)
        call = partial(self._client.explain, image, text, **options)
        try:
            return await asyncio.wrap_future(self._threads.submit(call))
        finally:
            ended.set()

    async def predict_batch(self, posts: Sequence[Post | Failure]) -> list[Outcome]:
        return [outcome async for outcome in self.predict_many(posts)]

    async def predict_many(self, posts: Posts) -> AsyncIterator[Outcome]:
        pending: deque[asyncio.Future[list[Outcome]]] = deque()
        try:
            async for post in posts if isinstance(posts, AsyncIterable) else _in_turn(as_posts(posts)):
                pending.append(asyncio.wrap_future(self._threads.submit(self._client.predict_batch, [as_post(post)])))
                while pending and (pending[0].done() or len(pending) >= READ_AHEAD * self._client.workers):
                    yield (await pending.popleft())[0]
            while pending:
                yield (await pending.popleft())[0]
        finally:
            for future in pending:
                future.cancel()

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        await asyncio.to_thread(self._client.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


async def _in_turn(posts: Iterable[Post | Failure]) -> AsyncIterator[Post | Failure]:
    for post in posts:
        yield post
