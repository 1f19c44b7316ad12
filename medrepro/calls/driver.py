"""Steps many per-item programs together, so that every protocol is batched, cached and resumable."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any, Generic, TypeVar

from medrepro.calls.progress import Progress
from medrepro.calls.store import Store
from medrepro.calls.types import MAKER_MARK, Call, Engine, Failure, Program, Reply, Request, Unusable
from medrepro.errors import MedreproError
from medrepro.files.hashing import digest, seed_from

K = TypeVar("K")
T = TypeVar("T")


@dataclass(slots=True)
class Outcome(Generic[T]):
    """How a program ended: with a value or an error, and the keys of its calls."""

    value: T | None = None
    error: str | None = None
    keys: list[str] = field(default_factory=list)


@dataclass
class RunningProgram(Generic[K, T]):
    """A program under way."""

    name: K
    program: Program[T]
    outcome: Outcome[T] = field(default_factory=Outcome)
    exchanges: list[tuple[Call, Reply | Failure]] = field(default_factory=list)
    unusable: bool = False
    done: bool = False


@dataclass
class Driver(Generic[K, T]):
    identity: str  # all about the model that can change a reply
    load: Callable[[], Engine]  # called at the first request that the store cannot answer
    store: Store
    seed: int
    window: int  # calls waiting or in flight
    progress: Progress
    prepare: Callable[[Call], None] | None = None  # run on each call that goes to the engine

    _queue: deque[Call] = field(default_factory=deque)
    _askers: dict[str, tuple[Call, list[RunningProgram[K, T]]]] = field(default_factory=dict)
    _started: deque[RunningProgram[K, T]] = field(default_factory=deque)

    @cached_property
    def _maker(self) -> str:
        return MAKER_MARK + version("medrepro")

    def run(self, programs: Iterable[tuple[K, Program[T]]]) -> Generator[RunningProgram[K, T], None, None]:
        """Yield each finished program, in the order given. Only those under way are held in memory."""
        unstarted = iter(programs)
        yield from self._top_up(unstarted)
        if self._queue:
            with closing(self.load()) as engine, closing(engine.generate(self._queue)) as results:
                self.progress.start()
                # Only a loaded engine knows how many calls a GPU's memory holds.
                self.window = max(self.window, 2 * getattr(engine, "calls_at_once", 0))
                yield from self._top_up(unstarted)
                for result in results:
                    self._take(result)
                    yield from self._top_up(unstarted)
        if self._askers:
            raise MedreproError(f"The engine stopped with {len(self._askers)} calls unanswered.")

    def _top_up(self, unstarted: Iterator[tuple[K, Program[T]]]) -> Iterator[RunningProgram[K, T]]:
        while True:
            while self._started and self._started[0].done:
                yield self._started.popleft()
            if len(self._askers) >= self.window or (following := next(unstarted, None)) is None:
                return
            self._started.append(RunningProgram(*following))
            self._advance(self._started[-1], None)

    def _take(self, result: Reply | Failure) -> None:
        call, runs = self._askers.pop(result.key)
        if isinstance(result, Reply):
            result = replace(result, runtime=result.runtime + self._maker)
            self.store.put(self.identity, [result])
            result = self.store.get(result.key) or result  # another process may have stored its own first
        for run in runs:
            self._advance(run, (call, result))
        self.progress.made(waiting=len(self._askers))

    def _advance(self, run: RunningProgram[K, T], exchange: tuple[Call, Reply | Failure] | None) -> None:
        """Step a program until it ends, or needs a reply that is not stored."""
        while request := self._step(run, exchange):
            call = self._bind(request)
            if call.key in self._askers:
                self._askers[call.key][1].append(run)
                return
            if (reply := self.store.get(call.key, self.identity)) is None:
                self._askers[call.key] = (call, [run])
                if self.prepare:
                    self.prepare(call)
                self._queue.append(call)
                return
            self.progress.found()
            exchange = (call, reply)
        run.done = True

    def _step(self, run: RunningProgram[K, T], exchange: tuple[Call, Reply | Failure] | None) -> Request | None:
        try:
            if exchange is None:
                return next(run.program)
            call, result = exchange
            run.exchanges.append(exchange)
            run.outcome.keys.append(call.key)
            if isinstance(result, Reply):
                return run.program.send(result)
            run.outcome.error = result.cause
        except StopIteration as end:
            run.outcome.value = end.value
        except Unusable as error:
            run.outcome.error, run.unusable = str(error), True
            self.store.forget(run.outcome.keys)
        return None

    def _bind(self, request: Request) -> Call:
        return Call(*key_and_seed(self.identity, request.content(), self.seed), request)


def key_and_seed(identity: str, content: dict[str, Any], study_seed: int) -> tuple[str, int]:
    """Return the key of a model's reply to a request with this content, and the seed that it is drawn with."""
    seed = seed_from(study_seed, content)
    return digest(identity, content, seed)[:32], seed
