import openpyxl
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


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "naïve café, £5 \u2013 it\u2019s fine"),
        ("cp1252", "€5"),
        ("cp1251", "Привет, как дела сегодня"),
        ("gbk", "今天天气很好\uff0c我很高兴"),
        ("utf-16", "ভাল 😍"),
    ],
)
def test_legacy_encodings(read, encoding, text):
    content = "id\ttext\r\n" + "0\tplain\r\n" * 50_000 + f"1\t{text}\r\n"
    assert read(content.encode(encoding), "p.txt")[-1] == Post(id="1", text=text)


def test_a_named_encoding_is_used(tmp_path):
    (tmp_path / "p.csv").write_text("text\nzażółć\n", "cp1250")
    assert next(read_posts(tmp_path / "p.csv", "cp1250")).text == "zażółć"


def test_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes about the export"])
    sheet = workbook.create_sheet("Posts")
    for row in (["Exported posts"], [], [None, "ID", "Text"], [None, 7.0, "one_x000D_\ntwo"], [], [None, "b", 2027]):
        sheet.append(row)
    workbook.save(tmp_path / "p.xlsx")
    assert list(read_posts(tmp_path / "p.xlsx")) == [Post(id="7", text="one\r\ntwo"), Post(id="b", text="2027")]
    workbook.create_sheet("More").append(["text"])
    workbook.save(tmp_path / "p.xlsx")
    with pytest.raises(PostmoodError, match=r"several sheets \(Posts, More\)"):
        list(read_posts(tmp_path / "p.xlsx"))


def test_a_folder_of_images(tmp_path):
    for name in ("b.JPG", " a.heic", "sub/download", "notes.txt", "._b.JPG", ".thumbnails/c.png", "Thumbs.db"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(read_posts(tmp_path)) == [
        Post(id=name, image=tmp_path / name) for name in (" a.heic", "b.JPG", "sub/download")
    ]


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
        ("p.csv", "text\nfine 😀\n".encode() + b"caf\xe9\n", "mixes UTF-8 with another encoding"),
        ("p.xlsx", "text\nhello\n", "not a readable Excel workbook"),
        ("p.csv", "tweet,picture\nhello,a.jpg\n", "none of the columns"),
        ("p.csv", "", "none of the columns"),
        ("p.csv", "text,Text\na,b\n", "column 'text' twice"),
        ("p.csv", 'id,text\n1,fine\n2,"never closed\n3,swallowed\n', "line 3: broken quoting"),
        ("p.xls", "text\nhello\n", "must be a .csv, .tsv, .jsonl or .xlsx"),
    ],
)
def test_a_broken_file_names_its_cause(read, name, content, cause):
    with pytest.raises(PostmoodError, match=cause):
        read(content, name)
