import pytest

from postmood import read_posts


@pytest.fixture
def read(tmp_path):
    def read(content, name="posts.csv", **columns):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_posts(tmp_path / name, **columns))

    return read
