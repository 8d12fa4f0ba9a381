"""Score texts concurrently with tritonclient's asyncio API. Usage: async_grpc_client.py HOST:PORT TEXT..."""

import asyncio
import sys

from plain_tritonclient import bytes_input
from tritonclient.grpc.aio import InferenceServerClient, InferenceServerException

MAX_IN_FLIGHT = 8


async def main(server: str, texts: list[str]) -> None:
    slots = asyncio.Semaphore(MAX_IN_FLIGHT)

    async def label(text: str) -> str:
        async with slots:
            try:
                inputs = [bytes_input("TEXT", text.encode())]
                response = await triton.infer("postmood", inputs, client_timeout=60, timeout=60_000_000)
            except InferenceServerException as error:
                return f"error: {error.message()}"
        return response.as_numpy("LABEL")[0, 0].decode()

    async with InferenceServerClient(server) as triton:
        for text, answer in zip(texts, await asyncio.gather(*map(label, texts)), strict=True):
            print(f"{answer}\t{text}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
