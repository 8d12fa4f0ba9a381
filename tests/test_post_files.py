import pytest

from postmood import Failure, Post, PostmoodError, read_posts


@pytest.fixture
def read(tmp_path):
    def read(content, name="posts.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_posts(tmp_path / name))

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", 'id,image,text,ocr_text\n007,a.jpg,"café, ""ok""\nbye",\n'),
        ("p.CSV", '\ufeffID;Image; Text ;OCR Text\r\n\r\n007;a.jpg;"café, ""ok""\nbye";\r\n;;;\r\n'),
        ("p.csv", 'Exported posts\n\ntext,note,image,id\n"café, ""ok""\nbye",x,a.jpg,007,,\n'),
        ("p.tsv", 'id\timage\ttext\n007\ta.jpg\t"café, ""ok""\nbye"'),
        ("p.jsonl", '\ufeff{"id": "007", "image": "a.jpg", "text": "café, \\"ok\\"\\nbye", "ocr_text": ""}\r\n\n'),
    ],
)
def test_files_as_people_save_them(read, tmp_path, name, content):
    assert read(content, name) == [Post(id="007", image=tmp_path / "a.jpg", text='café, "ok"\nbye')]


def test_posts_without_an_id_are_numbered(read):
    assert [post.id for post in read("text\na\n\nb\n")] == [1, 2]


def test_a_bad_row_fails_alone(read):
    posts = read('{"text": "a"}\n{"text": \n[1]\n{"id": 0, "text": 5}\n{"body": "x"}\n{"text": "b"}\n', "p.jsonl")
    assert [type(post) for post in posts] == [Post, Failure, Failure, Failure, Failure, Post]
    assert "line 2 is not valid JSON" in posts[1].error
    assert posts[3] == Failure(0, "text must be a string, not 5")
    assert "more cells than the header" in read("id,text\n1,hello, world\n")[0].error


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.csv", "text\ncafé\n".encode("cp1252"), "not UTF-8"),
        ("p.csv", "tweet,picture\nhello,a.jpg\n", "none of the columns"),
        ("p.csv", "", "none of the columns"),
        ("p.csv", "text,Text\na,b\n", "column 'text' twice"),
        ("p.csv", 'id,text\n1,fine\n2,"never closed\n3,swallowed\n', "line 3: broken quoting"),
        ("p.txt", "text\nhello\n", "must be .csv, .tsv or .jsonl"),
    ],
)
def test_a_broken_file_names_its_cause(read, name, content, cause):
    with pytest.raises(PostmoodError, match=cause):
        read(content, name)
