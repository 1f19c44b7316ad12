"""What an estimator is given."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from medrepro.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class Sample:
    """The rows behind one number. There is at least one row, and every value is finite."""

    estimator: str
    clusters: Ints
    _: KW_ONLY
    truth: Floats
    value: Floats
    parts: Ints | None = None  # harmonic: which ratio, 0 or 1; auc_within: the stratum; contrast: the cell
    rival: Floats | None = None  # auc_difference: the scores whose AUC is subtracted
    number: Hashable = None  # if given, the samples that share it are repeats of one number

    def part_of_rows(self) -> Ints:
        return np.zeros(len(self.value), dtype=np.int64) if self.parts is None else self.parts


def numbers_of(samples: Sequence[Sample]) -> list[int]:
    """Count the samples' numbers from 0. Repeats add no item, so they get the same pseudo-clusters as one run."""
    places: dict[Hashable, int] = {}
    return [places.setdefault(object() if s.number is None else s.number, len(places)) for s in samples]
