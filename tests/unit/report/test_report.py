import pytest

from postmood import Failure, PostmoodError, Result
from postmood.files.writers import write_results
from postmood.report.page import html_report
from postmood.report.results import read_results
from postmood.report.summary import Summary
from postmood.report.timeline import Timeline
from tests.helpers import EXAMPLES, FIXTURES


def leaning(positive):
    return {"positive": positive, "neutral": 0.0, "negative": 1 - positive}


def row(post_id, positive, text, **alone):
    result = Result(post_id, "positive" if positive > 0.5 else "negative", leaning(positive), "", "m", [], **alone)
    return result.to_dict() | {"post_text": text, "post_images": str(EXAMPLES / "hills.jpg") if alone else None}


def summed(path):
    summary = Summary(Timeline())
    for post in read_results(path):
        summary.add(post)
    return summary


def course(dates, **options):
    timeline = Timeline(**options)
    for date in dates:
        timeline.add({"user_created": "2011-01-01", "Created At": date}, "a")
    return timeline.course()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_a_report_from_each_format(tmp_path, suffix):
    rows = [row(1, 0.25, "bad"), row(2, 0.0, "=worst <script>"), row(3, 0.0, "=worst <script>"), row(4, 1.0, "good")]
    rows.append(row(5, 0.75, "sure", image_alone=leaning(0.0), text_alone=leaning(1.0)))
    rows.append(row(6, 0.75, "fine", image_alone=leaning(1.0), text_alone=leaning(1.0)))
    rows += [Failure(n, f"cannot read the image a: {n}.jpg: No such file or directory").to_dict() for n in (7, 8)]
    rows += [Failure(n, f"the image is a URL (http://x.test/{n}); pass it").to_dict() for n in (9, 10)]
    write_results(path := tmp_path / f"results{suffix}", lambda: rows)
    summary = summed(path)
    assert dict(summary.counts) == {"positive": 3, "neutral": 0, "negative": 3}
    assert [post.text for post in summary.surest["negative"].posts] == ["=worst <script>", "bad"]
    assert ([post.id for post in summary.disagreeing.posts], summary.with_both) == (["5"], 2)
    assert {name: cause.ids for name, cause in summary.causes.items()} == {
        "cannot read the image: No such file or directory": ["7", "8"],
        "the image is a URL; pass it": ["9", "10"],
    }
    page = html_report(path, Timeline())
    assert "=worst &lt;script&gt;" in page and "<script" not in page and 'src="data:image/jpeg' in page


@pytest.mark.parametrize(("name", "negative"), [("finished.csv", 1), ("finished.jsonl", 1), ("results.csv.partial", 0)])
def test_files_of_version_0_1(name, negative):
    summary = summed(path := FIXTURES / "version-0.1" / name)
    assert (dict(summary.counts), summary.failed) == ({"positive": 1, "neutral": 1 + negative, "negative": negative}, 1)
    assert "--keep-columns" in html_report(path, Timeline())


def test_a_posts_file_is_not_results():
    with pytest.raises(PostmoodError, match="not a results file"):
        html_report(EXAMPLES / "posts.csv", Timeline())


@pytest.mark.parametrize(
    "date",
    [
        *("2026-03-14T09:15:00Z", "2026-03-14 11:15:00+02:00", "Sat Mar 14 09:15:00 +0000 2026", "2026/03/14 9:15"),
        *(
            "14/03/2026 09:15",
            "3/14/26 9:15 AM",
            "14.03.2026 09:15",
            "14 March 2026, 9:15",
            1773479700.0,
            1773479700000,
        ),
    ],
)
def test_ways_to_write_a_date(date):
    assert course([date]).periods == [("14 Mar 09:00", {"a": 1})]


def test_quiet_periods_are_shown_and_undated_posts_counted():
    found = course(["2024-11-30", "N/A", "12", "2026-03-01", "2026-03-31"])
    assert (found.unit, found.undated) == ("month", 2)
    assert [counts.total() for _, counts in found.periods] == [1, *[0] * 15, 2]


def test_an_ambiguous_date_is_never_guessed():
    with pytest.raises(PostmoodError, match="--date-order"):
        course(["01/02/2026"])
    assert course(["01/02/2026"], order="month-first").periods[0][0] == "2 Jan 2026"
    assert course(["01/02/2026", "13/02/2026"]).periods[0][0] == "1 Feb 2026"
