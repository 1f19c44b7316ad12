"""Real questions and images from a study folder, and the two shapes of work that protocols have."""

import argparse
import os
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

from medrepro.calls.driver import Driver
from medrepro.calls.progress import Progress
from medrepro.calls.store import open_store
from medrepro.calls.types import Call, Decoding, Engine, Message, Program, Reply, Request, Results
from medrepro.pipeline.cases import Case, read_cases
from schemas.data import in_sample_order


def parser(description: str | None, items: int) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--study", type=Path, default=Path(), help="a study folder in which ingest has run")
    arguments.add_argument("--dataset", default="dicom-sample")
    arguments.add_argument("--items", type=int, default=items)
    return arguments


def cases_on_distinct_images(study: Path, dataset: str, count: int) -> list[Case]:
    """No two share an image, which would flatter an engine that remembers images."""
    os.chdir(study)
    cases = read_cases(dataset)
    return list({cases[item_id].group: cases[item_id] for item_id in in_sample_order(cases, 0)}.values())[:count]


def one_call(request: Request) -> Program[Reply]:
    return (yield request)


def greedy_and_samples(case: Case) -> list[Request]:
    messages = (Message("user", (*case.pictures, case.question.text)),)
    samples = [Request(messages, Decoding(1.0, 0.9, 32), "sample", sample=index) for index in range(10)]
    return [Request(messages, Decoding(0.0, 1.0, 32), "primary"), *samples]


def timed(engine: Engine, programs: list[Program[object]], window: int) -> tuple[float, list[tuple[Request, Reply]]]:
    """Seconds through the real driver and an empty store, and every exchange."""

    class KeptOpen(Engine):
        def generate(self, queue: deque[Call]) -> Results:
            return engine.generate(queue)

    with TemporaryDirectory() as folder, open_store(Path(folder, "replies.sqlite")) as store, Progress("run", 0) as bar:
        driver = Driver[int, object]("benchmark", KeptOpen, store, 0, window, bar)
        start = time.perf_counter()
        runs = list(driver.run(enumerate(programs)))
        seconds = time.perf_counter() - start
    if errors := [run.outcome.error for run in runs if run.outcome.error]:
        raise RuntimeError(errors[0])
    return seconds, [(call.request, reply) for run in runs for call, reply in run.exchanges if isinstance(reply, Reply)]
