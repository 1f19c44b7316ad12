"""How often the 95% intervals of F1 and balanced accuracy hold the true value, on simulated fact-checkers."""

from itertools import product

import numpy as np
from tabulate import tabulate

from medrepro.stats import Sample, estimate, totals

STUDIES = 200
CHECKERS = [(0.9, 0.75, 0.7), (0.5, 0.3, 0.1)]  # errors flagged, correct texts flagged, flagged errors located


def simulate(random: np.random.Generator, size: int, rates: tuple[float, float, float]) -> dict[str, Sample]:
    """Texts come as twins, which share the draw that decides whether they are flagged. Half of all texts are wrong."""
    clusters, wrong = np.arange(size) // 2, random.random(size) < 0.5
    flagged = random.random(size)[clusters] < np.where(wrong, rates[0], rates[1])
    found, out_of = flagged & wrong, 1.0 * flagged + wrong
    return {
        "vc_f1": Sample("ratio", clusters, truth=out_of, value=np.where(found, 2.0, 0)),
        "el_strict_f1": Sample(
            "ratio", clusters, truth=out_of, value=np.where(found & (random.random(size) < rates[2]), 2.0, 0)
        ),
        "balanced_accuracy": Sample(
            "balanced", clusters, truth=np.ones(size), value=1.0 * (flagged == wrong), parts=1 * wrong
        ),
    }


def main() -> None:
    random, table = np.random.default_rng(0), []
    for size, rates in product((30, 300), CHECKERS):
        truths = {name: totals.point(sample) for name, sample in simulate(random, 1_000_000, rates).items()}
        covered: dict[str, list[bool]] = {name: [] for name in truths}
        for seed in range(STUDIES):
            for name, sample in simulate(random, size, rates).items():
                if (result := estimate([sample], seed)) and (truth := truths[name]) is not None:
                    covered[name].append(result.low <= truth <= result.high)
        table.append([size, rates, *(f"{np.mean(hits):.1%}" for hits in covered.values())])
    print(tabulate(table, ["Texts", "Checker", *truths], "github"))


if __name__ == "__main__":
    main()
