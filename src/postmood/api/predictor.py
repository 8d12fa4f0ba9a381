"""The methods that `Pipeline` and `Client` share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from postmood.api.frames import posts_in_frame, with_results
from postmood.api.inputs import as_posts, check_is_not_text
from postmood.core.errors import PostError
from postmood.core.parallel import chunked, ordered_map
from postmood.core.posts import Failure, ImageSource, Outcome, Post, PostId, Result
from postmood.explanation.result import DEFAULT_SAMPLES, Explanation
from postmood.files.columns import Choice


class Predictor(ABC):
    """Safe to share between threads."""

    def __init__(self, workers: int, batch_size: int) -> None:
        self.workers, self.batch_size = workers, batch_size

    def predict(
        self, image: ImageSource = None, text: str | None = None, *, ocr_text: str | None = None, id: PostId = None
    ) -> Result:
        """Score one post, or raise `PostError` with the reason that it cannot be scored."""
        check_is_not_text(image)
        [outcome] = self.predict_batch([Post(id=id, image=image, text=text, ocr_text=ocr_text)])
        if isinstance(outcome, Failure):
            raise PostError(outcome.error)
        return outcome

    def predict_many(self, posts: Iterable[Any]) -> Iterator[Outcome]:
        """Stream one outcome for each post, in order. A bad post gives a `Failure`, and the rest go on.

        A post is a `Post`, a text, an image, or a dict with columns as in a posts file, such as a Hugging Face row.
        """
        for outcomes in ordered_map(self.predict_batch, chunked(as_posts(posts), self.batch_size), self.workers):
            yield from outcomes

    def predict_frame(self, frame: Any, *, text: Choice = None, image: Choice = None) -> Any:
        """A copy of a pandas DataFrame with the results' columns added. `text` and `image` name its columns."""
        return with_results(frame, self.predict_many(posts_in_frame(frame, text, image)))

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
        check_is_not_text(image)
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
