import pytest

from postmood import PostmoodError
from postmood.core.storage import atomic_write, cached_folder


def test_a_failed_build_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("POSTMOOD_CACHE", str(tmp_path))

    def build(folder):
        (folder / "half").write_text("written")
        raise PostmoodError("mismatch")

    with pytest.raises(PostmoodError):
        cached_folder("graphs", build)
    assert [path for path in tmp_path.iterdir() if path.suffix != ".lock"] == []


def test_output_that_appears_during_a_run_is_kept_and_so_is_the_runs(tmp_path):
    target = tmp_path / "results.jsonl"
    with pytest.raises(PostmoodError, match="appeared meanwhile"), atomic_write(target, overwrite=False) as draft:
        draft.write_text("ours")
        target.write_text("theirs")
    assert target.read_text() == "theirs"
    assert [path.read_text() for path in tmp_path.glob("*/results.jsonl")] == ["ours"]
