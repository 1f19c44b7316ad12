"""How often a corrected rate's interval holds the truth, and how wide it is beside that of the labels alone.

With `--ppi`, it is held against ppi-python, which must be installed, on uniform draws.
"""

import argparse
from itertools import product

import numpy as np
from tabulate import tabulate

from medrepro.stats import Sample, corrected_rate, estimate
from medrepro.stats.arrays import Floats, Ints
from medrepro.stats.corrected import allocation

_ROWS, _CLUSTER, _CORRELATION = 3000, 5, 0.3


def _study(random: np.random.Generator, rate: float, kappa: float, misses: float) -> tuple[Floats, Floats, Ints]:
    """Draw truths that go together within clusters, and the verdicts of a judge with this kappa and share of misses."""
    for error in np.linspace(0, 0.5, 2001):
        missed = min(error * misses, 0.95 * rate)
        judged = rate - missed + (error - missed)
        if 1 - error / (rate * (1 - judged) + judged * (1 - rate)) <= kappa:
            break
    clusters, size = np.arange(_ROWS) // _CLUSTER, 1 / _CORRELATION - 1
    truth = random.random(_ROWS) < random.beta(size * rate, size * (1 - rate), _ROWS // _CLUSTER)[clusters]
    # The judge's errors go together too.
    luck = np.where(random.random(_ROWS) < 0.5, random.random(_ROWS), random.random(_ROWS // _CLUSTER)[clusters])
    wrong = luck < np.where(truth, missed / rate, (error - missed) / (1 - rate))
    return truth.astype(float), (truth ^ wrong).astype(float), clusters


def _labelled(random: np.random.Generator, truth: Floats, verdicts: Floats, labels: int, draw: str) -> Floats:
    strata = [np.flatnonzero(verdicts == verdict) for verdict in (0, 1)] if draw != "uniform" else [np.arange(_ROWS)]
    counts = allocation(list(map(len, strata)), labels) if draw != "equal" else [labels // 2] * 2
    rows = np.concatenate([random.permutation(rows)[:count] for rows, count in zip(strata, counts, strict=True)])
    return np.where(np.isin(np.arange(_ROWS), rows), truth, np.nan)


def coverage(runs: int, draw: str) -> None:
    rows, random = [], np.random.default_rng(0)
    for rate, labels, (kappa, misses) in product(
        (0.02, 0.1, 0.5), (50, 100, 300), ((0.3, 0.5), (0.6, 0.85), (0.8, 0.15))
    ):
        held, widths, alone = 0, list[float](), list[float]()
        for run in range(runs):
            truth, verdicts, clusters = _study(random, rate, kappa, misses)
            _, low, high = corrected_rate(verdicts, _labelled(random, truth, verdicts, labels, draw), clusters)
            held, widths = held + (low <= rate <= high), [*widths, high - low]
            if run % 5 == 0:
                some = random.permutation(_ROWS)[:labels]
                plain = estimate([Sample("rate", clusters[some], truth=truth[some], value=truth[some])], run)
                alone += [plain.high - plain.low] if plain else []
        rows.append((rate, labels, kappa, held / runs, np.mean(widths) / np.mean(alone)))
    print(tabulate(rows, ["Rate", "Labels", "Kappa", "Coverage", "Width over the labels' alone"], floatfmt=".3g"))
    widest = max(row[4] for row in rows if row[2] >= 0.6)
    print(f"Lowest coverage {min(row[3] for row in rows):.1%}; widest at kappa 0.6 or more {widest:.2f}")


def against_ppi(runs: int) -> None:
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate  # type: ignore[import-not-found]

    random, rows = np.random.default_rng(0), []
    for rate, labels in product((0.1, 0.5), (100, 300)):
        gaps, ratios = [], []
        for _ in range(runs):
            truth, verdicts, _ = _study(random, rate, 0.79, 0.5)
            human = _labelled(random, truth, verdicts, labels, "uniform")
            known = ~np.isnan(human)
            value, low, high = corrected_rate(verdicts, human)
            given = human[known], verdicts[known], verdicts[~known]
            (their_low,), (their_high,) = ppi_mean_ci(*given, alpha=0.05)
            gaps.append(abs(value - float(np.ravel(ppi_mean_pointestimate(*given))[0])))
            ratios.append((high - low, their_high - their_low))
        rows.append((rate, labels, 100 * np.mean(gaps), np.divide(*np.mean(ratios, axis=0))))
    print(tabulate(rows, ["Rate", "Labels", "Mean gap, in points", "Our width over theirs"], floatfmt=".2f"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--draw", choices=["ours", "uniform", "equal"], default="ours")
    parser.add_argument("--ppi", action="store_true")
    asked = parser.parse_args()
    against_ppi(asked.runs) if asked.ppi else coverage(asked.runs, asked.draw)
