"""A second process that reads dvc.lock and hashes a number's files, while the first imports and recomputes."""

import os
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import parent_process
from pathlib import Path
from threading import Thread

from medrepro.pipeline import paths
from medrepro.provenance.hasher import DvcHasher, Listing, dvc_errors, open_repo
from medrepro.provenance.lock import EVIDENCE, Lock

_AVERAGE, _ADJUSTED = "average", "_bonferroni"  # as in stages.score, whose import this must not wait for


class Ahead:
    """It guesses the files from the id. Any other is hashed when asked for, so a wrong guess only costs time."""

    def __init__(self, worker: Executor, number_id: str) -> None:
        self._worker, self._listings = worker, dict[str, Listing]()
        self._opened = worker.submit(_open)
        self._batches = deque(worker.submit(_guessed, number_id, upstream) for upstream in (False, True))

    @property
    def lock(self) -> Lock:
        return self._opened.result()[0]

    @property
    def cache(self) -> Path:
        return self._opened.result()[1]

    def listing(self, path: str, root: Path) -> Listing:
        while root == Path() and path not in self._listings and self._batches:
            self._listings |= self._batches.popleft().result()
        if root == Path() and path in self._listings:
            return self._listings[path]
        return self._worker.submit(_listings, [path], root).result()[path]


@contextmanager
def ahead_of(number_id: str) -> Iterator[Ahead]:
    with ProcessPoolExecutor(1, initializer=_end_with_parent) as worker:
        yield Ahead(worker, number_id)


# The rest runs in the second process, which keeps these between tasks.
_lock: Lock
_hasher: DvcHasher
_held_open = ExitStack()


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C, without a second traceback
    Thread(target=watch, daemon=True).start()


def _open() -> tuple[Lock, Path]:
    global _lock, _hasher
    _lock, _hasher = Lock.read(), DvcHasher(_held_open.enter_context(open_repo()))
    return _lock, _hasher.cache


def _listings(wanted: list[str], root: Path = Path()) -> dict[str, Listing]:
    with dvc_errors():
        return {path: _hasher.listing(path, root) for path in wanted}


def _guessed(number_id: str, upstream: bool) -> dict[str, Listing]:
    """The numbers and their evidence, which are needed first; or else all that is upstream of them."""
    protocol, model, dataset, *_ = ["*" if name == _AVERAGE else name for name in f"{number_id}/-/-".split("/")]
    model = "*" if number_id.endswith(_ADJUSTED) else model
    runs = {
        out: stage
        for out, stage in _lock.outputs_in(f"{paths.RUNS}/{protocol}").items()
        if Path(out, EVIDENCE).is_file() and Path(out).match(f"{dataset}/{model}/*")
    }
    first = [str(paths.METRICS), *runs]
    if not upstream:
        return _listings(first)
    if not runs:
        return {}
    stages = [*_lock.upstream(runs.values()), *filter(None, [_lock.writer(paths.METRICS)])]
    wanted = {path for stage in stages for path in stage.deps | stage.outs}
    if check := _lock.writer(paths.CONFIG):
        wanted |= {str(paths.PARAMS), *check.outs}
    return _listings(sorted(wanted - {*first, str(paths.RUNS)}))
