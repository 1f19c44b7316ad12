"""How often a contrast's 95% interval holds the true difference, and how often its test raises a false alarm."""

import argparse
from statistics import NormalDist

import numpy as np
from tabulate import tabulate

from medrepro.stats import Sample
from medrepro.stats.arrays import Floats
from medrepro.stats.paired import ALPHA, Difference, difference, holm

_NORMAL = NormalDist()
_DESIGNS = ((32, 1), (30, 5), (200, 2))  # clusters, and items in each
_LEVELS = {"accuracy": (0.6, 0.75), "f1": (0.6, 0.75), "auc": (0.7, 0.8)}  # of the worse model, and of the better


def latent(clusters: int, size: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw two models' standard normal abilities. Each is a shared part and its own, of the item and the cluster."""

    def part() -> Floats:
        return np.asarray(random.normal(size=clusters).repeat(size) + random.normal(size=clusters * size)) / 2

    shared = part()
    return shared + part(), shared + part()


def sample(kind: str, level: float, ability: Floats, labels: Floats, clusters: int) -> Sample:
    """Make a model's rows. Half of the labels are 1, so its true accuracy, F1 or AUC is `level`."""
    owners, right = np.arange(clusters).repeat(len(labels) // clusters), ability < _NORMAL.inv_cdf(level)
    if kind == "auc":
        return Sample("auc", owners, truth=labels, value=ability + labels * 2**0.5 * _NORMAL.inv_cdf(level))
    if kind == "accuracy":
        return Sample("rate", owners, truth=labels, value=right.astype(float))
    flagged = np.where(right, labels, 1 - labels)
    return Sample("ratio", owners, truth=flagged + labels, value=2 * flagged * labels)


def study(kind: str, levels: tuple[float, float], design: tuple[int, int], random: np.random.Generator) -> Difference:
    labels = random.permutation(np.arange(design[0] * design[1]) % 2).astype(float)
    a, b = (sample(kind, *side, labels, design[0]) for side in zip(levels, latent(*design, random), strict=True))
    found = difference([a], [b], int(random.integers(2**32)))
    assert found
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    studies, random, rows = parser.parse_args().studies, np.random.default_rng(0), []
    for design in _DESIGNS:
        for kind, (worse, better) in _LEVELS.items():
            apart = [study(kind, (better, worse), design, random) for _ in range(studies)]
            alike = np.array([study(kind, (worse, worse), design, random).p for _ in range(studies)])
            covered = np.mean([each.low <= better - worse <= each.high for each in apart])
            families = [min(holm(family)) < ALPHA for family in alike[: studies // 4 * 4].reshape(-1, 4)]
            shares = covered, np.mean(alike < ALPHA), np.mean(families), np.mean([each.p < ALPHA for each in apart])
            rows.append([f"{design[0]} × {design[1]}", kind, *(f"{share:.1%}" for share in shares)])
    header = ["Clusters × items", "Number", "Coverage", "False alarms", "In a family of 4, by Holm", "Power"]
    print(tabulate(rows, header, "github"))


if __name__ == "__main__":
    main()
