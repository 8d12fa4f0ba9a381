import asyncio

import pytest

from postmood import AsyncClient, Client, Post, PostError, PostmoodError
from postmood.core.protocol import Endpoints
from tests.helpers import EXAMPLES, postmood

each_protocol = pytest.mark.parametrize("protocol", ["grpc", "http"])


@each_protocol
def test_the_async_client_gives_the_same_outcomes_in_order(server, client, example_posts, protocol):
    posts = [*example_posts, Post(id="junk", image=b"junk")] * 4

    def summary(outcome):
        return {name: value for name, value in outcome.to_dict().items() if name != "probabilities"}

    async def stream():
        for post in posts:
            yield post

    async def ask():
        async with AsyncClient(getattr(server, protocol), workers=2) as asking:
            with pytest.raises(PostError, match="needs an image"):
                await asking.predict()
            return [outcome async for outcome in asking.predict_many(stream())], await asking.predict_batch(posts)

    expected = list(client.predict_many(posts))
    for outcomes in asyncio.run(ask()):
        assert list(map(summary, outcomes)) == list(map(summary, expected))


@each_protocol
def test_a_deadline_is_an_error_not_a_failed_post(server, protocol):
    with Client(getattr(server, protocol), timeout=0.002) as client, pytest.raises(PostmoodError, match="no answer"):
        client.predict_batch([Post(image=EXAMPLES / "notice.png", text=f"in a hurry over {protocol}")])


@each_protocol
def test_no_server_is_an_error_not_a_failed_post(protocol):
    address = getattr(Endpoints.on_free_ports(), protocol)
    with Client(address) as client, pytest.raises(PostmoodError, match="no answer from"):
        list(client.predict_many([Post(text="hello")]))


def test_the_probe_command(server):
    assert postmood("probe", "--server", server.http).returncode == 0
    assert postmood("probe", "--server", Endpoints.on_free_ports().grpc).returncode == 2
