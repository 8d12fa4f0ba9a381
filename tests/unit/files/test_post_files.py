import gzip
import json

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from postmood import Failure, Post, PostmoodError, read_posts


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
    assert "more cells than the header" in read("id,text\n1,hello, world\n2,fine\n")[0].error


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.csv", "text\nfine 😀\n".encode() + b"caf\xe9\n", "mixes UTF-8 with another encoding"),
        ("p.xlsx", "text\nhello\n", "not a readable Excel workbook"),
        ("p.csv", "a,b\n1,2\n", "no column of text or images with a usual name, only 'a', 'b'"),
        ("p.json", '[\n{"text": "a"},\n{"text": "b"} {"text": "c"}]', "line 3: not valid JSON"),
        ("p.json", '[{"text": "a"}, {"text": "b', "not valid JSON"),
        ("p.json", "[1, 2]", "item 1 is not a JSON object"),
        ("p.parquet", "text\nhello\n", "not a readable Parquet file"),
        ("p.csv.gz", gzip.compress(b"text\nhello\n", mtime=0)[:-9], "damaged or incomplete gzip"),
        ("p.csv", "text,Text\na,b\n", "column 'text' twice"),
        ("p.csv", 'id,text\n1,fine\n2,"never closed\n3,swallowed\n', "line 3: broken quoting"),
        ("p.xls", "text\nhello\n", "must be a .csv, .tsv, .json"),
    ],
)
def test_a_broken_file_names_its_cause(read, name, content, cause):
    with pytest.raises(PostmoodError, match=cause):
        read(content, name)


ROWS = [{"id": 2**62 + 1, "text": "café 😍"}, {"id": 2, "text": float("nan")}]
POSTS = [Post(id=2**62 + 1, text="café 😍"), Post(id=2)]


@pytest.mark.parametrize("name", ["p.json", "p.JSON.gz", "no-suffix"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS).encode(),
        json.dumps(ROWS, indent=2, ensure_ascii=False).encode("utf-16"),
        json.dumps({"count": 2, "data": ROWS, "meta": {"next": None}}).encode("utf-8-sig"),
        "\n".join(json.dumps({"data": [row]}) for row in ROWS).encode(),
        "\n".join(map(json.dumps, ROWS)).encode(),
        "".join(json.dumps(row, indent=1) for row in ROWS).encode(),
    ],
    ids=["array", "utf-16", "wrapped", "pages", "lines", "objects"],
)
def test_json_in_each_shape(read, name, content):
    assert read(gzip.compress(content) if name.endswith("gz") else content, name) == POSTS


def test_an_array_named_as_json_lines(read):
    assert read(json.dumps(ROWS, indent=1), "p.jsonl") == POSTS


@pytest.mark.parametrize("chunk", [1, 2, 3, 7, 19])
def test_a_json_array_is_the_same_wherever_its_chunks_end(read, monkeypatch, chunk):
    monkeypatch.setattr("postmood.files.json_files._CHUNK", chunk)
    rows = [row | {"other": [True, -1.5e-7, None, float("-inf")]} for row in ROWS]
    assert read(json.dumps({"took": -12.5e-9, "items": rows * 9}), "p.json") == POSTS * 9


def test_parquet_with_embedded_images(read, tmp_path):
    images = [{"bytes": b"a file", "path": "a.png"}, None]
    parquet.write_table(pa.table({"id": [2**62 + 1, None], "text": ["hi", "ho"], "image": images}), tmp_path / "p")
    content, expected = (
        (tmp_path / "p").read_bytes(),
        [Post(id=2**62 + 1, text="hi", image=b"a file"), Post(id=2, text="ho")],
    )
    assert read(content, "p.parquet") == read(gzip.compress(content), "p.parquet.gz") == read(content, "p") == expected


def test_an_empty_file_is_one_error_in_every_format(read, tmp_path):
    openpyxl.Workbook().save(tmp_path / "blank")
    parquet.write_table(pa.table({"text": pa.array([], pa.string())}), tmp_path / "rowless")
    files = [(f"p.{suffix}", b"") for suffix in ("csv", "json", "jsonl", "xlsx", "parquet", "csv.gz")]
    files += [("p.csv", b"id,text\n"), ("p.tsv", b" \n"), ("p.json", b"[ ]"), ("p.json", b'{"data": []}')]
    files += [("p.jsonl.gz", gzip.compress(b"\n")), ("p.xlsx", (tmp_path / "blank").read_bytes())]
    for name, content in [*files, ("p.parquet", (tmp_path / "rowless").read_bytes())]:
        with pytest.raises(PostmoodError) as raised:
            read(content, name)
        assert str(raised.value) == f"{tmp_path / name} has no posts"


@pytest.mark.parametrize(("name", "content"), [("p.csv", "text\n%s\n"), ("p.json", '[{"text": "%s"}]')])
def test_an_endless_row_meets_the_limit(read, monkeypatch, name, content):
    monkeypatch.setattr("postmood.files.text.MAX_ROW_LENGTH", 100_000)
    with pytest.raises(PostmoodError, match="longer than the limit of 100,000"):
        read(content % ("a" * 500_000), name)
