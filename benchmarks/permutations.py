"""The paired permutation test at Gut-VLM's size, against a loop over scikit-learn's AUC with the same swaps."""

import sys
import time
from itertools import chain

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score  # type: ignore[import-untyped]

from medrepro.stats import permutation_test
from medrepro.stats.arrays import Bools, Floats
from medrepro.stats.permutation import swaps

ROWS, DRAWS, SEED = 4392, 2000, 0


def looped(labels: Bools, a: Floats, b: Floats) -> float:
    order = np.lexsort((b, a, labels))  # the order in which rows take their swaps
    labels = labels[order]
    a, b = (pl.Series(scores[order]).rank("average").to_numpy() for scores in (a, b))

    def distance(swapped: Bools) -> float:
        first, second = np.where(swapped, b, a), np.where(swapped, a, b)
        return float(abs(roc_auc_score(labels, first) - roc_auc_score(labels, second)))

    observed = distance(np.zeros(ROWS, dtype=bool))
    extreme = sum(distance(swapped) >= observed - 1e-12 for swapped in chain.from_iterable(swaps(ROWS, DRAWS, SEED)))
    return (1 + extreme) / (1 + DRAWS)


def main() -> None:
    random = np.random.default_rng(SEED)
    labels = random.random(ROWS) < 0.4
    # Two detectors of about equal skill, one with ties, so that p is far from its floor and any slip would show.
    a, b = labels + random.normal(size=ROWS), (labels + random.normal(size=ROWS)).round(1)

    start = time.process_time()
    test = permutation_test(labels, a, b, draws=DRAWS, seed=SEED)
    middle = time.process_time()
    p = looped(labels, a, b)
    ours, theirs = middle - start, time.process_time() - middle
    if test is None or test.p != p:
        sys.exit(f"The two disagree: {test}, against p = {p} from the loop.")
    print(f"{DRAWS} permutations of {ROWS} rows, p = {p:.4f} from both")
    print(f"CPU time: {ours:.3f} s, against {theirs:.1f} s for the loop: {theirs / ours:.0f}x")


if __name__ == "__main__":
    main()
