"""`postmood ui` in a real browser."""

import shutil
import subprocess
import sys
from queue import Queue
from threading import Thread

import psutil
import pytest
import urllib3
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from postmood.core.errors import CancelledError
from postmood.preprocess import images  # noqa: F401 (It teaches Pillow to write HEIC.)
from postmood.ui.app import listening_socket, page_server
from tests.helpers import EXAMPLES, encoded

PATIENCE = 180
STORM, STORM_TEXT = EXAMPLES / "storm.jpg", "I HATE MONDAYS\nEVERYTHING IS AWFUL"
HAPPY, ANGRY = "I love this, so happy", "I hate this, so awful"

expect.set_options(timeout=1000 * PATIENCE)


class Watched:
    """The session's pipeline, with a set number of samples and a record of how its explanations go."""

    def __init__(self, pipeline):
        self.predict, self._explain = pipeline.predict, pipeline.explain
        self.samples, self.events = 16, Queue()

    def explain(self, **post):
        self.events.put("started")
        try:
            return self._explain(**post, samples=self.samples)
        except CancelledError:
            self.events.put("cancelled")
            raise


@pytest.fixture(scope="module")
def watched(pipeline):
    return Watched(pipeline)


@pytest.fixture(scope="module")
def address(watched):
    listener = listening_socket(0)
    server = page_server(watched, listener)
    Thread(target=server.run, daemon=True).start()
    yield "http://{}:{}/".format(*listener.getsockname())
    server.trigger.pull_trigger(server.close)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs: apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(address, browser):
    asked, errors = [], []
    with browser.new_page(permissions=["clipboard-read", "clipboard-write"]) as opened:
        opened.set_default_timeout(1000 * PATIENCE)
        opened.on("request", lambda request: asked.append(request.url))
        opened.on("pageerror", lambda error: errors.append(error))
        opened.goto(address)
        yield opened
    assert errors == [] and all(url.startswith(("http://127.0.0.1:", "blob:", "data:", "file:")) for url in asked)


def upload(page, content, name="post.jpg"):
    page.set_input_files("#file", {"name": name, "mimeType": "image/jpeg", "buffer": content})


def expect_answer(page, label):
    expect(page.locator("#working")).to_be_hidden()
    expect(page.locator("#label")).to_have_text(label)


def explain(page):
    page.click("#explain")
    expect(page.locator("#explanation")).to_be_visible()


def too_wide(page):
    """The elements that reach past the window's right edge."""
    return page.evaluate("""[...document.querySelectorAll("main *:not(svg *)")]
        .filter((one) => one.getBoundingClientRect().right > innerWidth).map((one) => one.outerHTML)""")


def test_a_post_is_corrected_explained_saved_and_opened_from_disk(page, tmp_path):
    texts = ["<b>Monday</b> again", "I LOVE MONDAYS, SO HAPPY, BEST DAY EVER"]
    page.fill("#text", texts[0])
    upload(page, STORM.read_bytes())
    expect(page.locator("#ocr")).to_have_value(STORM_TEXT)
    page.fill("#ocr", texts[1])
    explain(page)
    expect(page.locator(".words")).to_have_text(texts)
    label = page.inner_text("#label")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "saved.html")
    page.click("#reread")
    expect(page.locator("#ocr")).to_have_value(STORM_TEXT)
    expect(page.locator("#explanation")).to_be_hidden()

    page.set_viewport_size({"width": 390, "height": 700})
    page.goto((tmp_path / "saved.html").as_uri())
    expect(page.locator("h1")).to_have_text(f"Why this post is {label}")
    expect(page.locator(".words")).to_have_text(texts)
    assert page.locator(".picture use").first.bounding_box()["width"] > 300 and too_wide(page) == []


def test_swapping_the_image_drops_the_old_answer_and_stops_its_explanation(page, watched, monkeypatch):
    monkeypatch.setattr(watched, "samples", 10_000)
    monkeypatch.setattr(watched, "events", Queue())
    upload(page, STORM.read_bytes())
    for name in ("sunny.jpg", "hills.jpg", "notice.png", "storm.jpg"):
        page.click("#explain")
        expect(page.locator("#working")).to_be_visible()
        assert watched.events.get(timeout=PATIENCE) == "started"
        at_the_swap = page.evaluate(
            """async (name) => {
                setImages([new File([await (await fetch(`examples/${name}`)).blob()], name)]);
                return [element("result").textContent, element("working").checkVisibility()];
            }""",
            name,
        )
        assert at_the_swap == ["", True] and watched.events.get(timeout=PATIENCE) == "cancelled"
    expect_answer(page, "negative")


def test_an_empty_form_offers_examples(page):
    expect(page.locator(".lede")).to_contain_text("Give a text, an image or both")
    page.click(".example:has-text('holiday')")
    expect_answer(page, "positive")
    expect(page.locator("#preview")).to_be_visible()
    page.click("#clear")
    expect(page.locator(".example:visible")).to_have_count(5)
    expect(page.locator("#label, #preview:visible")).to_have_count(0)


@pytest.mark.parametrize(("content", "cause"), [(b"", "post.jpg is empty"), (b"junk", "not a readable JPEG")])
def test_a_bad_image_gets_its_cause_and_the_text_is_kept(page, content, cause):
    page.fill("#text", HAPPY)
    upload(page, content)
    expect(page.locator("#error")).to_contain_text(cause)
    expect(page.locator("#label")).to_have_count(0)
    page.click("#remove")
    expect_answer(page, "positive")


def test_a_text_that_is_too_long_gets_the_texts_limit(page):
    page.evaluate("""element("text").hidden = true; element("text").value = "so sad".repeat(200_000); changed()""")
    expect(page.locator("#error")).to_have_text("The text has 1,200,000 characters; the limit is 100,000")


def test_a_text_box_takes_a_clipboards_text_and_not_its_picture(page):
    upload(page, STORM.read_bytes())
    page.fill("#ocr", "my correction")
    copy = """async (text) => navigator.clipboard.write([new ClipboardItem({
        "image/png": await (await fetch("examples/notice.png")).blob(), ...(text && { "text/plain": text }),
    })])"""
    page.evaluate(copy, HAPPY)
    page.press("#text", "ControlOrMeta+v")
    expect(page.locator("#text")).to_have_value(HAPPY)
    expect(page.locator("#working")).to_be_hidden()
    assert (page.inner_text("#name"), page.input_value("#ocr")) == ("post.jpg", "my correction")
    page.evaluate(copy, "")
    page.press("#text", "ControlOrMeta+v")
    expect(page.locator("#name")).to_have_text("image.png")


def test_the_chosen_file_may_be_moved(page, tmp_path):
    page.set_input_files("#file", shutil.copy(STORM, tmp_path))
    expect(page.locator("#ocr")).to_have_value(STORM_TEXT)
    (tmp_path / STORM.name).rename(tmp_path / "moved.jpg")
    page.fill("#text", ANGRY)
    expect_answer(page, "negative")
    expect(page.locator(".verdict")).to_have_count(3)


def test_the_image_is_read_once_an_early_correction_is_deleted(page):
    page.route("**/predict", lambda route: None)
    upload(page, STORM.read_bytes())
    page.fill("#ocr", "too early")
    page.unroute("**/predict")
    page.fill("#ocr", "")
    expect(page.locator("#ocr")).to_have_value(STORM_TEXT)
    page.fill("#ocr", "")
    expect(page.locator("#working")).to_be_hidden()
    assert page.input_value("#ocr") == ""


def test_the_box_for_the_images_text_grows(page):
    upload(page, STORM.read_bytes())
    page.fill("#ocr", "a line\n" * 10)
    assert page.eval_on_selector("#ocr", "(box) => box.scrollHeight <= box.clientHeight")


def test_coming_back_gives_an_answer(page, address):
    page.fill("#text", HAPPY)
    page.goto(f"{address}static/page.js")
    page.go_back()
    expect_answer(page, "positive")


def test_an_image_may_be_dropped_on_an_explanation(page):
    page.fill("#text", "so sad")
    explain(page)
    box, session = page.locator(".words").bounding_box(), page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(STORM)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": box["x"] + 5, "y": box["y"] + 5, "data": dragged})
    expect(page.locator("#ocr")).to_have_value(STORM_TEXT)
    assert page.context.pages == [page]


def test_on_a_phone_the_explanation_and_its_warning_are_in_view(page):
    page.set_viewport_size({"width": 390, "height": 700})
    page.fill("#text", HAPPY)
    upload(page, STORM.read_bytes())
    explain(page)
    expect(page.locator("#why")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#result .note")).to_contain_text("The image alone is negative")
    page.click("#inside summary")
    assert too_wide(page) == []


def test_a_heic_file_with_a_long_name_gets_a_preview(page):
    upload(page, encoded(Image.new("RGB", (96, 64), "red"), "HEIF"), "a" * 200 + ".heic")
    expect(page.locator("#preview")).to_have_js_property("naturalWidth", 96)
    name, remove = (page.locator(one).bounding_box() for one in ("#name", "#remove"))
    assert name["x"] + name["width"] <= remove["x"] and too_wide(page) == []


def test_a_notebook_shows_an_explanation_and_keeps_its_own_styles(page, pipeline):
    shown = pipeline.explain(text='so "sad" & <b>', samples=16)._repr_html_()
    page.goto("about:blank")
    page.set_content(f"<h1>The notebook</h1>{shown}")
    expect(page.frame_locator("iframe").locator(".words")).to_have_text('so "sad" & <b>')
    expect(page.locator("h1")).to_have_css("font-size", "32px")
    page.wait_for_function("Math.abs(frames[0].innerHeight - frames[0].document.documentElement.offsetHeight) < 3")


def test_other_sites_may_not_call_it(address):
    def status(**headers):
        return urllib3.request("POST", f"{address}predict", fields={"text": "hi"}, headers=headers).status

    assert (status(), status(Origin="https://example.org"), status(Host="example.org")) == (200, 403, 400)


def test_the_command_serves_a_triton_servers_answers_on_loopback(page, server):
    command = [sys.executable, "-m", "postmood", "ui", "--port=0", "--server", server.grpc]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            page.goto(run.stdout.readline().split()[-1])
            assert {one.laddr.ip for one in run.net_connections() if one.status == "LISTEN"} == {"127.0.0.1"}
            page.fill("#text", ANGRY)
            explain(page)
            expect(page.locator("#why")).to_have_text("Why this post is negative")
            upload(page, STORM.read_bytes())
            expect(page.locator("#ocr")).to_have_value(STORM_TEXT)
        finally:
            run.terminate()
