"""Downloading the images that posts give as URLs. Only a client does this; a server opens no URL."""

import http.client
import ipaddress
import socket
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache, partial
from threading import Timer
from urllib.parse import SplitResult, quote, urljoin, urlsplit

from postmood.core.errors import PostError
from postmood.core.image_sources import MAX_IMAGE_BYTES, check_image_count, is_url
from postmood.core.parallel import ordered_map
from postmood.core.posts import Failure, Post

MAX_REDIRECTS = 5
MAX_SECONDS = 30.0
"""For all of a post's images together."""
_WORKERS = 8
_PORTS = {"http": 80, "https": 443}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_tls = cache(ssl.create_default_context)

Fetcher = Callable[[Iterable[Post | Failure]], Iterator[Post | Failure]]


def fetch_images(
    posts: Iterable[Post | Failure], *, allow_private: bool = False, timeout: float = MAX_SECONDS
) -> Iterator[Post | Failure]:
    """The posts in order, with each image URL replaced by its file's bytes. A failed download fails its post."""
    return ordered_map(partial(_fetched, allow_private=allow_private, timeout=timeout), posts, _WORKERS)


def _fetched(post: Post | Failure, *, allow_private: bool, timeout: float) -> Post | Failure:
    if isinstance(post, Failure) or not any(map(is_url, images := post.images)):
        return post
    deadline, room = time.monotonic() + timeout, MAX_IMAGE_BYTES
    try:
        check_image_count(len(images))
    except PostError as error:
        return Failure(post.id, str(error))
    for number, url in enumerate(images):
        if is_url(url):
            try:
                images[number] = _download(url, deadline, room, allow_private)
            except (PostError, OSError, ValueError, http.client.HTTPException) as error:
                is_late = time.monotonic() >= deadline
                reason = f"it took over {timeout:g} s" if is_late else getattr(error, "strerror", None) or error
                return Failure(post.id, f"cannot download the image {url}: {reason}")
            room -= len(images[number])
    return replace(post, image=images[0] if len(images) == 1 else images)


def is_public(address: str) -> bool:
    """Whether an IP address is on the open internet, and not this machine, its network or its cloud's services."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local:
            return False
        # These forms lead to an IPv4 address, so that is the one to judge.
        ip = ipaddress.IPv4Address(int(ip) % 2**32) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


def _download(url: str, deadline: float, room: int, allow_private: bool) -> bytes:
    for _ in range(MAX_REDIRECTS + 1):
        with ExitStack() as cleanup:
            response = _get(urlsplit(url), deadline, allow_private, cleanup)
            if response.status in (301, 302, 303, 307, 308) and (location := response.getheader("Location")):
                url = urljoin(url, quote(location, safe="%/:?#[]@!$&'()*+,;=", encoding="latin-1"))
                continue
            if response.status != 200:
                raise PostError(f"the server answered with status {response.status}")
            if (response.length or 0) > room or len(content := response.read(room + 1)) > room:
                raise PostError(f"a post's images may have at most {MAX_IMAGE_BYTES:,} bytes")
            if response.length or not content or time.monotonic() >= deadline:
                raise PostError("the server did not send the whole file")
            return content
    raise PostError(f"it redirects more than {MAX_REDIRECTS} times")


def _get(url: SplitResult, deadline: float, allow_private: bool, cleanup: ExitStack) -> http.client.HTTPResponse:
    if url.scheme not in _PORTS or not url.hostname:
        raise PostError("only http and https URLs are downloaded")
    port = url.port or _PORTS[url.scheme]
    connected = cleanup.enter_context(_connect(url.hostname, port, deadline, allow_private))
    # A socket's own timeout starts again with each byte, so a server that trickles must be cut off.
    watchdog = Timer(deadline - time.monotonic(), _cut_off, [cleanup.enter_context(connected.dup())])
    watchdog.daemon = True
    watchdog.start()
    cleanup.callback(watchdog.cancel)
    connection = cleanup.enter_context(closing(http.client.HTTPConnection(url.hostname, port)))
    connection.default_port = _PORTS[url.scheme]
    connection.sock = (
        _tls().wrap_socket(connected, server_hostname=url.hostname) if url.scheme == "https" else connected
    )
    target = quote(f"{url.path or '/'}?{url.query}".removesuffix("?"), safe="%/:?[]@!$&'()*+,;=")
    connection.request("GET", target, headers={"User-Agent": "postmood", "Accept": "image/*"})
    return cleanup.enter_context(connection.getresponse())


def _connect(host: str, port: int, deadline: float, allow_private: bool) -> socket.socket:
    """It connects to the very addresses that it checked, so a second look-up cannot give another."""
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not allow_private and not all(map(is_public, addresses)):
        raise PostError("it is at a private address; if you trust the file's URLs, pass --allow-private-addresses")
    for address in addresses[:-1]:
        with suppress(OSError):
            return _connect_to(address, port, deadline, share=1 / len(addresses))
    return _connect_to(addresses[-1], port, deadline, share=1)


def _connect_to(address: str, port: int, deadline: float, share: float) -> socket.socket:
    left = max(0.001, deadline - time.monotonic())
    connected = socket.create_connection((address, port), share * left)
    connected.settimeout(left)
    return connected


def _cut_off(connected: socket.socket) -> None:
    with suppress(OSError):
        connected.shutdown(socket.SHUT_RDWR)
