"""`postmood ui` in a real browser."""

import shutil
import subprocess
import sys

import psutil
import pytest
import urllib3
from playwright.sync_api import expect, sync_playwright

from tests.helpers import CAPTION, EXAMPLES

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def ui(pipeline):
    with psutil.Popen([sys.executable, "-m", "postmood", "ui", "--port=0"], stdout=subprocess.PIPE, text=True) as run:
        try:
            yield run.stdout.readline().split()[-1], run
        finally:
            run.terminate()


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs: apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(ui, browser):
    address, asked, errors = ui[0], [], []
    with browser.new_page() as opened:
        opened.on("request", lambda request: asked.append(request.url))
        opened.on("pageerror", lambda error: errors.append(error))
        opened.goto(address)
        yield opened
    assert errors == [] and all(url.startswith((address, "blob:", "data:")) for url in asked)


def upload(page, content):
    page.set_input_files("#file", {"name": "post.jpg", "mimeType": "image/jpeg", "buffer": content})


def test_a_post_is_scored_corrected_and_explained(page):
    page.fill("#text", "<b>Monday</b> again")
    upload(page, (EXAMPLES / "storm.jpg").read_bytes())
    expect(page.locator("#ocr")).to_have_value("I HATE MONDAYS\nEVERYTHING IS AWFUL")
    expect(page.locator("#label")).to_have_text("negative")
    page.fill("#ocr", "I LOVE MONDAYS, SO HAPPY, BEST DAY EVER")
    expect(page.locator("#label")).to_have_text("positive")
    page.click("#explain")
    report = page.frame_locator("#report")
    expect(report.locator(".words")).to_have_text(["<b>Monday</b> again", "I LOVE MONDAYS, SO HAPPY, BEST DAY EVER"])
    with page.expect_download() as download:
        page.click("#save")
    assert "Why this post is positive" in download.value.path().read_text()
    page.click("#remove")
    expect(page.locator("#report")).to_be_hidden()


def test_a_bengali_meme(page, meme):
    upload(page, meme(CAPTION, "dark on a light band"))
    expect(page.locator("#notes")).to_contain_text("bengali")
    page.click("#explain")
    expect(page.frame_locator("#report").locator(".words mark").nth(1)).to_have_text("পরীক্ষার")


def test_a_bad_image_gets_its_cause_and_the_text_is_kept(page):
    page.fill("#text", "so happy")
    upload(page, b"junk")
    expect(page.locator("#error")).to_contain_text("not a readable JPEG")
    page.click("#remove")
    expect(page.locator("#label")).to_be_visible()
    expect(page.locator("#label")).to_have_text("positive")


def test_it_serves_only_its_own_page_on_loopback(ui):
    address, run = ui
    assert {one.laddr.ip for one in run.net_connections() if one.status == "LISTEN"} == {"127.0.0.1"}

    def status(**headers):
        return urllib3.request("POST", f"{address}predict", fields={"text": "hi"}, headers=headers).status

    assert (status(), status(Origin="https://example.org"), status(Host="example.org")) == (200, 403, 400)
