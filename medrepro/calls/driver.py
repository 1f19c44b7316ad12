"""Steps many per-item programs together, so that every protocol is batched, cached and resumable."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Generic, Never, TypeVar

from tqdm import tqdm

from medrepro.calls.store import Store
from medrepro.calls.types import Call, Engine, Failure, Program, Reply, Request, Unusable
from medrepro.errors import MedreproError
from medrepro.files.hashing import digest, seed_from

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


@dataclass
class Outcome(Generic[T]):
    """How a program ended: with a value or an error, and the calls on the way."""

    value: T | None = None
    error: str | None = None
    unusable: bool = False
    exchanges: list[tuple[Call, Reply | Failure]] = field(default_factory=list)

    @property
    def keys(self) -> list[str]:
        return [call.key for call, _ in self.exchanges]


@dataclass
class Driver:
    identity: str  # all about the model that can change a reply
    load: Callable[[], Engine]  # called at the first request that the store cannot answer
    store: Store
    seed: int
    window: int  # programs in flight

    @cached_property
    def _engine(self) -> Engine:
        return self.load()

    def _bind(self, request: Request) -> Call:
        content = request.content()
        seed = seed_from(self.seed, content)
        return Call(digest(self.identity, content, seed)[:32], seed, request)

    def run(self, programs: Mapping[K, Program[T]], label: str, expected_calls: int) -> dict[K, Outcome[T]]:
        outcomes: dict[K, Outcome[T]] = {name: Outcome() for name in programs}
        waiting: dict[K, Call] = {}

        def advance(name: K, reply: Reply | None) -> None:
            program, outcome = programs[name], outcomes[name]
            try:
                waiting[name] = self._bind(next(program) if reply is None else program.send(reply))
            except StopIteration as end:
                outcome.value = end.value
            except Unusable as error:
                outcome.error, outcome.unusable = str(error), True
                self.store.forget(outcome.keys)

        unstarted = iter(programs)
        with _Progress(label, expected_calls) as progress:
            while True:
                while starters := list(islice(unstarted, self.window - len(waiting))):
                    for name in starters:
                        advance(name, None)
                if not waiting:
                    return outcomes
                askers = defaultdict(list)
                for name, call in waiting.items():
                    askers[call.key].append(name)
                calls = {call.key: call for call in waiting.values()}
                waiting.clear()
                for result in self._answer(calls, progress):
                    for name in askers[result.key]:
                        outcomes[name].exchanges.append((calls[result.key], result))
                        if isinstance(result, Failure):
                            outcomes[name].error = result.cause
                        else:
                            advance(name, result)

    def _answer(self, calls: dict[str, Call], progress: "_Progress") -> Iterator[Reply | Failure]:
        """One result per call, in the calls' order, so that batches never depend on which finished first."""
        results: dict[str, Reply | Failure] = {key: reply for key in calls if (reply := self.store.get(key))}
        progress.found(len(results))
        if new := [call for key, call in calls.items() if key not in results]:
            engine = self._engine
            progress.expect(len(new))
            for result in engine.generate(new):
                if isinstance(result, Reply):
                    self.store.put(self.identity, [result])
                results[result.key] = result
                progress.made()
        if len(results) != len(calls):
            raise MedreproError(f"The engine gave {len(results)} results for {len(calls)} calls.")
        return (results[key] for key in calls)


class _Progress:
    """A bar over the calls still to pay for, so that stored replies do not shorten the time left."""

    def __init__(self, label: str, expected: int) -> None:
        self._label, self._expected, self._stored, self._made = label, expected, 0, 0
        self._bar: tqdm[Never] | None = None

    def __enter__(self) -> "_Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        print(f"{self._label}: {self._made} new calls, {self._stored} replies from the store", file=sys.stderr)

    def found(self, count: int) -> None:
        self._stored += count

    def expect(self, count: int) -> None:
        total = max(self._expected - self._stored, self._made + count)
        if self._bar is None:
            interval = 0.5 if sys.stderr.isatty() else 30
            self._bar = tqdm(
                desc=self._label, total=total, unit="call", smoothing=0, miniters=1, mininterval=interval, leave=False
            )
        self._bar.total = total

    def made(self) -> None:
        self._made += 1
        if self._bar is not None:
            self._bar.update()
