import json
import logging

import pytest

from postmood import Post, PostmoodError, read_posts
from postmood.files.columns import Columns
from postmood.research.datasets.own_file import Reading, read_labelled_file
from tests.helpers import FIXTURES

EXPORTS = FIXTURES / "exports"
PROSE = "this is a whole sentence"


def test_a_tweets_export(caplog):
    caplog.set_level(logging.INFO)
    first, second, third, fourth = read_posts(EXPORTS / "tweets-export.csv")
    assert (first.id, first.text[:22]) == ("1745678901234567891", "Worst customer service")
    assert second.images == [EXPORTS / "hills.jpg", EXPORTS / "sunny.jpg"]
    assert third == Post(id="1745678901234567893", text="The shop opens at nine")
    assert fourth == Post(id="1745678901234567894")
    assert "text from 'Tweet Text'; images from 'Image'; ids from 'Tweet Id'. Not read: 'Created At'" in caplog.text


def test_an_api_export():
    first, second = read_posts(EXPORTS / "api-export.json")
    assert (first.id, first.text[-10:], first.image) == ("1745678901234567895", "a disaster", None)
    assert second.image == "http://127.0.0.1:9/sunny.jpg"


def test_a_forum_export():
    texts = [post.text for post in read_posts(EXPORTS / "forum-export.csv")]
    assert texts == ["Update 4.2\nIt crashes on every start and I lost my work", "Best purchase this year"]


@pytest.mark.parametrize(
    ("content", "text", "image"),
    [
        ("caption,media_type,media_url\nhi,IMAGE,https://x.test/1\n", "hi", "https://x.test/1"),
        (f"rawContent,User Description,Media\nhi,{PROSE},photo\n", "hi", None),
        ("title,selftext,url\nhi,[removed],https://x.test/a.jpg\n", "hi", "https://x.test/a.jpg"),
        ("title,selftext,url\nhi,,https://x.test/a\nho,,https://x.test/b.png\n", "hi", None),
        ("Title,Snippet,Full Text,Avatar\nso…,so we,so we went,https://x.test/a.jpg\n", "so we went", None),
        ("Title,Q3 export\nDate,2026-03-02\n\nid,text\n1,hi\n", "hi", None),
        ("post,comment,message\n1,25,hi\n", "hi", None),
        ("text,caption\n,hi\n", "hi", None),
        ("tweet,image1,image2\nhi,http://x.test/1,http://x.test/2\n", "hi", ("http://x.test/1", "http://x.test/2")),
    ],
)
def test_usual_names(read, content, text, image):
    post = read(content)[0]
    assert (post.text, post.image) == (text, image)


def test_nested_json_whose_fuller_text_first_appears_late(read):
    short = {
        "tweet": {"id_str": "1", "text": "short", "user": {"description": PROSE, "avatar": "https://x.test/a.png"}}
    }
    media = [{"url": "https://x.test/page", "media_url_https": "https://x.test/b.jpg"}]
    long = {"tweet": {"id_str": "2", "text": "lo…", "full_text": "long", "extended_entities": {"media": media}}}
    posts = read(json.dumps([short] * 1000 + [long]), "p.json")
    assert posts[999:] == [Post(id="1", text="short"), Post(id="2", text="long", image="https://x.test/b.jpg")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"id,image,Feedback\n1,a.jpg,{PROSE}\n", "prose in 'Feedback' that would go unread; .* --text-column"),
        ("image,Kommentar\n" + "a.jpg,\n" * 900 + "a.jpg,今天天气很好我很高兴\n", "prose in 'Kommentar'"),
        (f"tweet,translation\nhi,{PROSE}\n", "prose in 'translation' that would go unread, beside 'tweet'"),
        ("caption,comment\nhi,ho\n", "several columns that may be the post's text: 'caption', 'comment'"),
        ("tweet,image_url,image_path\nhi,http://x.test/a,a.jpg\n", "'image_url', 'image_path'; .* --image-column"),
        ("tweet,Bild\nhi,a.jpg\n", "images in 'Bild' that would go unread"),
    ],
    ids=range(6),
)
def test_no_column_is_lost_in_silence(read, content, message):
    with pytest.raises(PostmoodError, match=message):
        read(content)


def test_documented_columns_are_read_as_they_stand_and_the_rest_is_named(read, caplog):
    content = f"id,title,text,url\n1,{PROSE},hi,https://x.test/a.jpg\n"
    assert read(content) == [Post(id="1", text="hi")]
    assert "the prose in 'title' will not be scored" in caplog.text and "the images in 'url'" in caplog.text


def test_chosen_columns(read, tmp_path):
    content = f"Nr,Kopf,Mein Text,Bild,notes\n7,hi,ho,a.jpg,{PROSE}\n"
    chosen = read(content, text=["Kopf", "mein_text"], image="Bild", id="Nr")
    assert chosen == [Post(id="7", text="hi\nho", image=tmp_path / "a.jpg")]
    assert read(content, text="", image="Bild") == [Post(id=1, image=tmp_path / "a.jpg")]
    with pytest.raises(PostmoodError, match="no column 'Fuss', only 'Nr', 'Kopf'"):
        read(content, text=["Kopf", "Fuss"])


def test_a_chosen_label_column(tmp_path):
    (tmp_path / "p.csv").write_text("Tweet Text,Mood\nhi,good\n")
    with pytest.raises(PostmoodError, match=r"no column 'label', only 'Tweet Text', 'Mood'; .* --label-column"):
        read_labelled_file(tmp_path / "p.csv")
    reading = Reading(Columns(label="Mood"))
    [example] = read_labelled_file(tmp_path / "p.csv", reading).examples
    assert (example.post.text, example.label) == ("hi", "good")
    (tmp_path / "extra.csv").write_text("text,label\nho,bad\n")
    assert read_labelled_file(tmp_path / "extra.csv", reading.for_other_files()).examples[0].label == "bad"


@pytest.mark.parametrize("marker", ["NaN", " N/A ", "[]", "[deleted]", "null"])
def test_markers_are_missing_values(read, marker):
    assert read(f"id,image,text,ocr_text\n{marker},{marker},{marker},{marker}\n") == [Post(id=1)]


@pytest.mark.parametrize(
    "cell",
    [
        *(f"a b.jpg{separator}c,d.png" for separator in (";", " | ", ",", ", ", " ", "\n")),
        *(["a b.jpg", None, "c,d.png"], '["a b.jpg", "c,d.png"]', "['a b.jpg', 'c,d.png']", "['a b.jpg' 'c,d.png']"),
        *("[a b.jpg, c,d.png]", "a b.jpg;c,d.png;", "[{'url': 'a b.jpg'}, {'url': 'c,d.png'}]"),
    ],
)
def test_several_images_in_a_cell(read, tmp_path, cell):
    assert read(json.dumps({"image": cell}), "p.jsonl")[0].images == [tmp_path / "a b.jpg", tmp_path / "c,d.png"]


def test_a_separator_inside_one_image_is_left_alone(read, tmp_path):
    (tmp_path / "a;b.jpg").touch()
    urls = ["https://x.test/w_3,h_2/a;v=1", "https://x.test/b?format=jpg"]
    posts = read(json.dumps([{"image": "a;b.jpg"}, {"image": ",".join(urls)}]), "p.json")
    assert [post.images for post in posts] == [[tmp_path / "a;b.jpg"], urls]
