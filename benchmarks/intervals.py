"""How often the 95% intervals of the ranking estimators hold the true value, on simulated detectors."""

from argparse import ArgumentParser
from dataclasses import replace
from itertools import product
from statistics import NormalDist

import numpy as np
from tabulate import tabulate

from medrepro.stats import Sample, estimate, ranked

SIZES = [(12, 1), (38, 1), (33, 12)]  # clusters, and rows in each
AUCS = [0.5, 0.8, 0.95]


def simulate(random: np.random.Generator, n_clusters: int, size: int, auc: float) -> dict[str, Sample]:
    """Normal scores, 40% labelled 1. Rows of a cluster share their rate of labels and 30% of their noise."""
    clusters = np.arange(n_clusters).repeat(size)
    labels = random.random(len(clusters)) < random.beta(2, 3, n_clusters)[clusters]
    own, other = (
        0.3**0.5 * random.normal(size=(n_clusters, 2))[clusters, labels.astype(int)]
        + 0.7**0.5 * random.normal(size=len(clusters))
        for _ in range(2)
    )
    signal = 2**0.5 * NormalDist().inv_cdf(auc) * labels
    sample = Sample(
        "auc", clusters, truth=labels.astype(float), value=signal + own, parts=np.arange(len(clusters)) % max(3, size)
    )
    rivals = {"auc_difference": signal / 2 + 0.6 * own + 0.8 * other}
    return {name: replace(sample, estimator=name, rival=rivals.get(name)) for name in ranked.ESTIMATORS}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200, help="simulated studies per cell")
    studies = parser.parse_args().studies
    random = np.random.default_rng(0)
    truths = {auc: {name: ranked.point(s) for name, s in simulate(random, 500_000, 1, auc).items()} for auc in AUCS}
    table = []
    for (n_clusters, size), auc in product(SIZES, AUCS):
        covered: dict[str, list[bool]] = {name: [] for name in ranked.ESTIMATORS}
        for seed in range(studies):
            for name, sample in simulate(random, n_clusters, size, auc).items():
                if (result := estimate([sample], seed)) and (truth := truths[auc][name]) is not None:
                    covered[name].append(result.low <= truth <= result.high)
        table.append([f"{n_clusters} × {size}", auc, *(f"{np.mean(hits):.1%}" for hits in covered.values())])
    print(tabulate(table, ["Clusters × rows", "AUC", *ranked.ESTIMATORS], "github"))


if __name__ == "__main__":
    main()
