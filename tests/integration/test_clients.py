import asyncio

import pytest

from postmood import AsyncClient, Client, Post, PostError, PostmoodError
from postmood.core.protocol import Endpoints
from tests.helpers import EXAMPLES, postmood
from tests.served import in_flight, wait_until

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


def test_the_wrong_port_is_named(server):
    for address, cause in ((f"http://{server.grpc}", "a gRPC port"), (server.http[7:], "an HTTP port")):
        with Client(address, retry=False) as client, pytest.raises(PostmoodError, match=f"that is {cause}"):
            client.predict(text="hello")


@each_protocol
def test_a_post_with_several_images_gets_the_pipelines_result(server, pipeline, protocol):
    images = [EXAMPLES / "sunny.jpg", EXAMPLES / "notice.png"]
    with Client(getattr(server, protocol)) as client:
        served, local = (predictor.predict(images, "both of them") for predictor in (client, pipeline))
    assert served.ocr_text == local.ocr_text and "BEST DAY" in served.ocr_text and "Opening" in served.ocr_text
    for name in ("probabilities", "image_alone", "text_alone"):
        assert getattr(served, name) == pytest.approx(getattr(local, name), abs=1e-5)


def test_cancelling_an_async_explanation_stops_it_on_the_server(server):
    async def start_and_cancel():
        async with AsyncClient(server.grpc) as client:
            task = asyncio.create_task(client.explain(EXAMPLES / "storm.jpg", ocr_text="", samples=30_000))
            await asyncio.to_thread(wait_until, lambda: in_flight(server))
            task.cancel()
            await asyncio.to_thread(wait_until, lambda: not in_flight(server), 60)
            return await client.predict(text="still open")

    wait_until(lambda: not in_flight(server))
    assert asyncio.run(start_and_cancel()).model == "base"


def test_the_probe_command(server):
    assert postmood("probe", "--server", server.http).returncode == 0
    assert postmood("probe", "--server", Endpoints.on_free_ports().grpc).returncode == 2
