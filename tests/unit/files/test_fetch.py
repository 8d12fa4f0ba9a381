import ssl
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import trustme

from postmood import Post, fetch_images
from postmood.files import fetch


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        answers = {
            "/moved": b"HTTP/1.0 302 Found\r\nLocation: /target\r\n\r\n",
            "/loop": b"HTTP/1.0 302 Found\r\nLocation: /loop\r\n\r\n",
            "/file": b"HTTP/1.0 302 Found\r\nLocation: file:///nothing.png\r\n\r\n",
            "/gone": b"HTTP/1.0 404 Not Found\r\n\r\nsorry",
            "/declared": b"HTTP/1.0 200 OK\r\nContent-Length: 99999999999\r\n\r\n",
            "/undeclared": b"HTTP/1.0 200 OK\r\n\r\n" + bytes(2000),
            "/half": b"HTTP/1.0 200 OK\r\n\r\n" + bytes(600),
            "/cut": b"HTTP/1.0 200 OK\r\nContent-Length: 50\r\n\r\nshort",
            "/slow-header": b"HTTP/1.0 200 OK\r\nName: ",
        }
        with suppress(OSError):
            self.wfile.write(answers.get(self.path, b"HTTP/1.0 200 OK\r\n\r\n" + self.path.encode()))
            for _ in range(600 if "slow" in self.path else 0):
                self.wfile.write(b"a")
                time.sleep(0.05)


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server():
    with serving() as running:
        yield running


def fetched(image, **options):
    return next(fetch_images([Post(id=1, image=image)], **{"allow_private": True} | options))


def test_each_url_becomes_its_bytes(server):
    post = fetched([f"{server.url}/moved", "local.jpg", f"{server.url}/é a.png?size=1"])
    assert post.images == [b"/target", "local.jpg", b"/%C3%A9%20a.png?size=1"]


def test_a_private_address_is_not_asked(server):
    assert "--allow-private-addresses" in next(fetch_images([Post(image=f"{server.url}/a")])).error
    assert server.asked == []


def test_a_redirect_is_checked_as_the_first_address_was(server, monkeypatch):
    verdicts = iter([True, False])
    monkeypatch.setattr(fetch, "is_public", lambda _: next(verdicts))
    assert "private address" in fetched(f"{server.url}/moved", allow_private=False).error
    assert server.asked == ["/moved"]


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["/loop"], "redirects more than 5 times"),
        (["/file"], "only http and https"),
        (["/gone"], "status 404"),
        (["/declared"], "at most 1,000 bytes"),
        (["/undeclared"], "at most 1,000 bytes"),
        (["/half", "/half"], "at most 1,000 bytes"),
        (["/cut"], "did not send the whole file"),
    ],
)
def test_a_bad_download_fails_its_post(server, monkeypatch, paths, cause):
    monkeypatch.setattr(fetch, "MAX_IMAGE_BYTES", 1000)
    assert cause in fetched([server.url + path for path in paths]).error


@pytest.mark.parametrize("path", ["/slow-header", "/slow-body"])
def test_a_server_that_trickles_is_cut_off(server, path):
    assert "it took over 0.3 s" in fetched(server.url + path, timeout=0.3).error


def test_https_needs_a_trusted_certificate(monkeypatch):
    authority, servers, clients = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(servers)
    authority.configure_trust(clients)
    with serving(servers) as server:
        assert "certificate verify failed" in fetched(f"{server.url}/a").error
        monkeypatch.setattr(fetch, "_tls", lambda: clients)
        assert fetched(f"{server.url}/a").image == b"/a"


def test_which_addresses_are_public():
    private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 "
    private += ":: ::1 fe80::1 fec0::1 fd00::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert list(filter(fetch.is_public, private.split())) == []
    assert all(map(fetch.is_public, ["93.184.216.34", "2606:2800::1", "64:ff9b::5db8:d822", "::ffff:93.184.216.34"]))
