"""The passes of a stage over its items: one for each repeat, with the tested model's own prompts and decoding."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from medrepro.calls.prompts import variant_folder
from medrepro.calls.types import Decoding, Program, Request
from medrepro.engines.entry import ModelEntry
from medrepro.pipeline import paths
from schemas.replies import CallSettings, Passes

T = TypeVar("T")


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    before = variable.set(value)
    try:
        yield
    finally:
        variable.reset(before)


@contextmanager
def with_prompts(passes: Passes) -> Iterator[None]:
    with setting(variant_folder, Path(passes.prompts) if passes.prompts else None):
        yield


def repeats(passes: Passes) -> list[int]:
    """List the repeats to run. A dry run, which counts them one by one, has chosen its repeat already."""
    chosen = paths.repeat.get()
    return [repeat for repeat in range(1, passes.repeats + 1) if chosen in (None, repeat)]


def own_decoding(decoding: Decoding, model: ModelEntry) -> Decoding:
    return replace(decoding, **model.decoding.model_dump(exclude_none=True)) if model.decoding else decoding


def as_asked(program: Program[T], settings: CallSettings) -> Program[T]:
    """Give a program's requests the entry's own decoding, and in a later repeat, make the sampled ones new draws."""
    own, repeat = settings.model.decoding, (paths.repeat.get() or 1) if settings.repeats > 1 else 1

    def varied(request: Request) -> Request:
        decoding = own_decoding(request.decoding, settings.model)
        return replace(request, decoding=decoding, repeat=repeat if repeat > 1 and decoding.temperature else None)

    def asking() -> Program[T]:
        try:
            request = next(program)
            while True:
                request = program.send((yield varied(request)))
        except StopIteration as end:
            result: T = end.value
            return result

    return asking() if own or repeat > 1 else program
