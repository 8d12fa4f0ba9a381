"""The methods that `Pipeline` and `Client` share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

from postmood.core.errors import PostError
from postmood.core.parallel import chunked, ordered_map
from postmood.core.posts import Failure, ImageSource, Outcome, Post, PostId, Result
from postmood.explanation.result import DEFAULT_SAMPLES, Explanation


class Predictor(ABC):
    """Safe to share between threads."""

    def __init__(self, workers: int, batch_size: int) -> None:
        self.workers, self.batch_size = workers, batch_size

    def predict(
        self, image: ImageSource = None, text: str | None = None, *, ocr_text: str | None = None, id: PostId = None
    ) -> Result:
        """Score one post, or raise `PostError` with the reason that it cannot be scored."""
        [outcome] = self.predict_batch([Post(id=id, image=image, text=text, ocr_text=ocr_text)])
        if isinstance(outcome, Failure):
            raise PostError(outcome.error)
        return outcome

    def predict_many(self, posts: Iterable[Post | Failure]) -> Iterator[Outcome]:
        """Stream one outcome for each post, in order. A bad post gives a `Failure`, and the rest go on."""
        for outcomes in ordered_map(self.predict_batch, chunked(posts, self.batch_size), self.workers):
            yield from outcomes

    def explain(
        self,
        image: ImageSource = None,
        text: str | None = None,
        *,
        ocr_text: str | None = None,
        id: PostId = None,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
        progress: bool = False,
        cancelled: Callable[[], bool] | None = None,
    ) -> Explanation:
        """Why `predict` gives its answer. `samples` is for each of the image, the text and the OCR text."""
        return self._explain(Post(id=id, image=image, text=text, ocr_text=ocr_text), samples, seed, progress, cancelled)

    @abstractmethod
    def _explain(
        self, post: Post, samples: int, seed: int, progress: bool, cancelled: Callable[[], bool] | None
    ) -> Explanation: ...

    @abstractmethod
    def predict_batch(self, posts: Sequence[Post | Failure]) -> list[Outcome]:
        """Score these posts together, on the calling thread."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
