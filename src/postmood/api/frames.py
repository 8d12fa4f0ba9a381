"""Posts from a pandas DataFrame, and results back into one."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from postmood.core.errors import PostmoodError
from postmood.core.posts import Failure, Outcome, Post
from postmood.files.columns import Choice, ColumnError, Columns, choose_columns
from postmood.files.names import Record
from postmood.files.result_columns import flat_result, kept_names, result_columns
from postmood.files.survey import Contents, surveyed


def posts_in_frame(frame: Any, text: Choice, image: Choice) -> Iterator[Post | Failure]:
    if not hasattr(frame, "itertuples"):
        raise PostmoodError(f"predict_frame takes a pandas DataFrame, not {type(frame).__name__}; use predict_many")
    names = [str(name) for name in frame.columns]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise PostmoodError(f"the frame has the column '{repeated[0]}' twice")

    def records() -> Iterator[Record]:
        return (dict(zip(names, cells, strict=True)) for cells in frame.itertuples(index=False, name=None))

    try:
        survey = {name: Contents() for name in names} | surveyed(records())
        layout, _ = choose_columns(survey, Columns(text, image, id=""), "the frame")
    except ColumnError as error:
        raise PostmoodError(f"{error.problem}; choose with {error.role}=NAME, a list of names, or ''") from error
    return (layout.post(record, None, Path()) for record in records())


def with_results(frame: Any, outcomes: Iterable[Outcome]) -> Any:
    results = [outcome.to_dict() for outcome in outcomes]
    labels = dict.fromkeys(label for result in results for label in result.get("probabilities", ()))
    columns = [name for name in result_columns(labels) if name != "id"]
    cells = type(frame)(list(map(flat_result, results)), columns=columns, index=frame.index)
    renamed = frame.rename(columns=kept_names((name for name in frame.columns if isinstance(name, str)), columns))
    # Arrays are set by position, so a repeated index does no harm.
    return renamed.assign(**{name: cells[name].array for name in columns})
