"""A bar over the calls still to pay for, so that stored replies do not shorten the time left."""

import sys
from typing import TYPE_CHECKING, Never, Self

if TYPE_CHECKING:
    from tqdm import tqdm


class Progress:
    def __init__(self, label: str, expected_calls: int) -> None:
        self._label, self._expected, self._stored, self._made = label, expected_calls, 0, 0
        self._bar: tqdm[Never] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        print(f"{self._label}: {self._made} new calls, {self._stored} replies from the store", file=sys.stderr)

    def start(self) -> None:
        from tqdm import tqdm  # a stage whose replies are all stored shows no bar

        self._bar = tqdm(
            desc=self._label,
            total=max(self._expected - self._stored, 1),
            unit="call",
            smoothing=0,
            miniters=1,
            mininterval=0.1 if sys.stderr.isatty() else 30,
            leave=False,
        )

    def found(self) -> None:
        self._stored += 1

    def made(self, waiting: int) -> None:
        self._made += 1
        if self._bar is not None:
            self._bar.total = max(self._expected - self._stored, self._made + waiting)
            self._bar.update()
