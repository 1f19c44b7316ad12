"""The server client, from program to stored record, against a server on loopback that only waits.

`throughput --dataset vqa-rad` needs that data set ingested in the checkout. `memory` leaves out what a stage holds
beside its calls, such as its items and their parsed traces.
"""

import asyncio
import multiprocessing
import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from benchmarks.workloads import cases_on_distinct_images, one_call, parser
from medrepro.calls.driver import Outcome
from medrepro.calls.types import Decoding, Message, Picture, Reply, Request
from medrepro.engines.entry import Model
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task, stream_programs
from schemas.replies import CallPolicy, CallSettings
from tests.chat_server import completion, serving

CONCURRENCY, LATENCY = 64, 0.5


@contextmanager
def server(latency: float) -> Iterator[str]:
    async def answer(request: web.Request) -> web.Response:
        await request.read()
        await asyncio.sleep(latency)
        return completion("word " * 200)  # type: ignore[no-any-return]

    with serving(answer) as url:
        yield url


def client(url: str, calls: int, pictures: list[Picture]) -> tuple[float, float]:
    """Seconds, and peak memory in MB. It runs in a process of its own."""
    import medrepro.engines.served  # noqa: F401  # start-up is not timed

    def request(number: int) -> Request:
        image = pictures[number % len(pictures) :][:1] if pictures else []
        return Request((Message("user", (f"Question {number}. " * 40, *image)),), Decoding(0.7, 0.9, 512), "baseline")

    def require_reply(_: Task, outcome: Outcome[Reply]) -> None:
        if outcome.error:
            raise RuntimeError(outcome.error)

    model = Model(name="loopback", engine="openai", id="m", base_url=url, concurrency=CONCURRENCY)
    programs = (((f"{number:07}", "call"), one_call(request(number))) for number in range(calls))
    with TemporaryDirectory() as folder, chdir(folder):
        CallPolicy(upcoming={}, approved={}).write(paths.settings("conduct"))
        start = time.perf_counter()
        settings = CallSettings(seed=0, max_failed=0, model=model)
        stream_programs(settings, programs, Path("client/replies.parquet"), calls, require_reply)
        seconds = time.perf_counter() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(latency: float, calls: int, pictures: list[Picture]) -> tuple[float, float]:
    with server(latency) as url, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(client, url, calls, pictures).result()


def main() -> None:
    arguments = parser(__doc__, items=300)
    arguments.add_argument("what", choices=["throughput", "memory"])
    args = arguments.parse_args()
    if args.what == "throughput":
        cases = cases_on_distinct_images(args.study, args.dataset, args.items)
        pictures = [replace(case.pictures[0], path=case.pictures[0].path.resolve()) for case in cases]
        size = sum(picture.path.stat().st_size for picture in pictures) / len(pictures) / 1000
        calls = 60 * CONCURRENCY
        rate, ceiling = calls / measure(LATENCY, calls, pictures)[0], CONCURRENCY / LATENCY
        print(f"{len(pictures)} images of {size:.0f} kB: {rate:.1f} calls/s, {rate / ceiling:.1%} of {ceiling:.0f}")
    else:
        few, many = (measure(0, calls, [])[1] for calls in (10_000, 100_000))
        print(f"peak memory: {few:.0f} MB for 10,000 calls, {many:.0f} MB for 100,000: {many / few:.2f}x")


if __name__ == "__main__":
    main()
