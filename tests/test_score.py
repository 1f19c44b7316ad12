"""Evidence files in, numbers out."""

from pathlib import Path

import pytest

from medrepro.errors import MedreproError
from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from schemas.results import FLOORS, Curves, Evidence, Metrics, ScoreSettings
from stages import score

# Twelve rows, two to an image. Of 4,096 ways to swap rows 10 are as extreme, and of 64 ways to swap images 2.
LABELS = [1, 0, 1, 1, 0, 0, 0, 1, 1, 1, 1, 0]
A = [0.1, -1.2, 0.9, 1.4, 0.9, -0.6, -0.7, 1.9, 2.5, 1.4, 1.2, -0.6]
B = [0.0, 0.4, 0.3, 0.1, 0.5, 0.0, 0.1, 0.0, 0.3, 0.1, 0.1, 0.1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(estimator, values, truths=None, *, size=1, first=0, **columns):
    """A value of None is a failed item. `size` items share a cluster."""
    names = {"protocol": "p", "model": "m", "dataset": "d", "condition": "c", "metric": estimator, "judge": None}
    rest = {"estimator": estimator, "part": "", "counted": True, "undefined": None, "reply_keys": []}
    return [
        names
        | rest
        | {"item_id": f"item-{i}", "cluster": f"image-{i // size}", "status": "failed" if value is None else "ok"}
        | {"truth": truth, "value": value}
        | columns
        for i, (value, truth) in enumerate(zip(values, truths or [None] * len(values), strict=True), first)
    ]


def pairs(estimator, a=A, b=B, labels=LABELS, **columns):
    return [row for part, x in (("a", a), ("b", b)) for row in rows(estimator, x, labels, size=2, part=part, **columns)]


def scored(*files):
    """The numbers, by id without the protocol."""
    names = [f"{number}.parquet" for number in range(len(files))]
    for name, file in zip(names, files, strict=True):
        write_table(Evidence, file, Path(name))
    ScoreSettings(seed=0, evidence=names).write(paths.settings("score"))
    score.run()
    return {row["id"].removeprefix("p/"): row for row in read_table(Metrics, paths.METRICS).to_dicts()}


def values(numbers):
    return {name.removeprefix("m/d/c/"): row["value"] for name, row in numbers.items()}


def counts(row):
    return row["n"], row["n_failed"], row["n_unreadable"], row["n_clusters"]


def test_each_estimator_gives_its_worked_value():
    labels, scores = [1, 0, 1, 1, 0, 0], [0.9, 0.9, 0.5, 0.3, 0.3, 0.1]
    numbers = scored(
        rows("rate", [0.25, 0.5, 0.2, 0.25])
        + rows("mean", [11, 250, 39])
        + rows("ratio", [2, 0], [3, 1], metric="chair")
        + rows("ratio", [2, 2], [5, 4], metric="f1")
        + rows("harmonic", [1, 1], [3, 1], part="precision", metric="report")
        + rows("harmonic", [2, 2], [5, 4], part="f1", metric="report")
        + rows("harmonic", [1, 1], [1, 1], part="h", metric="escape")
        + rows("harmonic", [0, 0], [1, 1], part="b", metric="escape")
        + rows("harmonic", [0], [1], part="h", metric="neither")
        + rows("harmonic", [0], [1], part="b", metric="neither")
        + [row for estimator in ("auc", "auprc", "precision_at_80") for row in rows(estimator, scores, labels)]
        + rows("auc_within", [0.8, 0.7, 0.9, 0.85], [1, 1, 1, 0], part="q1")
        + rows("auc_within", [0.2, 0.1, 0.15], [0, 0, 1], part="q2", first=4)
        + rows("auc_within", [0.95, 0.9], [1, 1], part="q3", first=7)
        + pairs("auc_difference")
    )
    assert values(numbers) == pytest.approx(
        {"rate": 0.3, "mean": 100, "chair": 0.5, "f1": 4 / 9, "report": 8 / 17, "escape": 0, "neither": 0}
        | {"auc": 6 / 9, "auprc": (1 / 2 + 2 / 3 + 3 / 5) / 3, "precision_at_80": 3 / 5, "auc_within": 2 / 5}
        | {"auc_difference": 41 / 70}
    )
    assert all(row["ci_low"] <= row["value"] < row["ci_high"] for row in numbers.values())
    assert counts(numbers["m/d/c/report"]) == (2, 0, 0, 2)
    assert counts(numbers["m/d/c/auc_within"]) == (7, 0, 0, 7)  # q3 has no pair to compare
    assert counts(numbers["m/d/c/auc_difference"]) == (12, 0, 0, 6)


def test_a_number_without_a_value_says_why():
    numbers = scored(
        rows("ratio", [0, 0], [0, 0])
        + rows("harmonic", [1], [1], part="h")
        + rows("harmonic", [None], [1], part="b")
        + rows("harmonic", [0], [0], part="precision", metric="silent")
        + rows("harmonic", [0], [2], part="f1", metric="silent")
        + [row for estimator in ("auc", "auprc", "precision_at_80") for row in rows(estimator, [1, 2], [1, 1])]
        + rows("auc_within", [1], [1], part="q1")
        + rows("auc_within", [0], [0], part="q2", first=1)
        + pairs("auc_difference", [1, None], [None, 2], [1, 0])
        + pairs("permutation_rows", [1, 2], [1, 2], [0, 0])
        + rows("mean", [None])
        + rows("rate", [None], counted=False, status="ok")
        + rows("auc", [None], status="ok", undefined="not run", metric="skipped")
        + rows("auc", [1], [1], undefined="it saw the test set", metric="overruled")
        + rows("auc", [0], [0], first=1, metric="overruled")
    )
    one_class = ["auc", "auprc", "precision_at_80", "permutation_rows", "permutation_rows_bonferroni"]
    assert {row["metric"]: row["undefined"] for row in numbers.values()} == {
        "ratio": "its denominator is 0",
        **dict.fromkeys(["harmonic", "silent"], "one of its two parts has no scored item, or a denominator of 0"),
        **dict.fromkeys(one_class, "every item has the same label"),
        "auc_within": "no question has both labels",
        "auc_difference": "no item has both scores",
        "mean": "every item failed",
        "rate": "no item is in its denominator",
        "skipped": "not run",
        "overruled": "it saw the test set",
    }
    assert {row[column] for row in numbers.values() for column in ("value", "ci_low", "ci_high")} == {None}
    assert read_table(Curves, paths.CURVES).is_empty()


def test_a_paired_number_uses_the_items_that_both_scored():
    evidence = pairs("auc_difference", [4, 3, 2, 1, None, None, 9], [1, 3, 2, 0, 5, None, None], [1, 1, 0, 0, 1, 0, 0])
    for row in evidence:
        if row["item_id"] in ("item-0", "item-4") and row["value"] is not None:
            row["status"] = "unreadable"
    [number] = scored(evidence).values()
    assert (number["value"], counts(number)) == (1 - 3 / 4, (4, 3, 1, 2))


def test_p_values_are_corrected_for_the_models_tested_and_never_averaged():
    numbers = scored(
        pairs("permutation_clusters")
        + pairs("permutation_clusters", b=A, model="same")
        + pairs("permutation_clusters", model="served", undefined="not run")
        + pairs("permutation_clusters", dataset="e")
        + pairs("permutation_rows")
    )
    sampled = pytest.approx(10 / 4096, abs=0.004)
    assert values(numbers) == {
        "permutation_clusters": 2 / 64,
        "permutation_clusters_bonferroni": 4 / 64,
        "same/d/c/permutation_clusters": 1,
        "same/d/c/permutation_clusters_bonferroni": 1,
        "served/d/c/permutation_clusters": None,
        "served/d/c/permutation_clusters_bonferroni": None,
        "m/e/c/permutation_clusters": 2 / 64,
        "m/e/c/permutation_clusters_bonferroni": 2 / 64,
        "permutation_rows": sampled,
        "permutation_rows_bonferroni": sampled,
    }
    assert {row[column] for row in numbers.values() for column in ("ci_low", "ci_high")} == {None}


def test_means_are_unweighted_and_leave_out_the_floors():
    fixes = {"m": ([1, 0], [1, 1, 1, 1]), "n": ([0, 0], [1, 1, 0, 0]), FLOORS: ([0, 0], [1, 0, 0, 0])}
    files = [
        [row for model, both in fixes.items() for row in rows("rate", both[i], model=model, dataset=name, metric="fix")]
        for i, name in enumerate("de")
    ]
    numbers = scored(
        files[0] + rows("auc", [2, 1], [1, 0]) + rows("mean", [3]) + rows("auprc", [2, 1], [1, 0]),
        files[1] + rows("auc", [1] * 4, [1, 0] * 2, dataset="e") + rows("auprc", [1], [1], dataset="e"),
    )
    assert {name: value for name, value in values(numbers).items() if "average" in name} == {
        "m/average/c/fix": 0.75,
        "n/average/c/fix": 0.25,
        "floors/average/c/fix": 0.125,
        "average/d/c/fix": 0.25,
        "average/e/c/fix": 0.75,
        "average/average/c/fix": 0.5,
        "m/average/c/auc": 0.75,
        "m/average/c/auprc": None,
    }
    assert numbers["m/average/c/auprc"]["undefined"].endswith("undefined: every item has the same label")


def test_an_auc_gets_both_curves():
    scored(rows("auc", [3, 2, 2, 1], [1, 1, 0, 0]) + rows("auprc", [2, 1], [1, 0]))
    curves = read_table(Curves, paths.CURVES)
    assert set(curves["id"]) == {"p/m/d/c/auc"}
    assert curves.filter(kind="roc").select("x", "y").rows() == [(0, 0), (0, 0.5), (0.5, 1), (1, 1)]
    assert curves.filter(kind="pr").select("x", "y").rows() == [(0, 1), (0.5, 1), (0.5, 2 / 3), (1, 2 / 3)]


def test_the_bytes_do_not_depend_on_the_order_of_files_or_the_names_of_items():
    def written(*files):
        scored(*files)
        return paths.METRICS.read_bytes(), paths.CURVES.read_bytes()

    first = rows("auc", A, LABELS, size=2) + rows("mean", A, size=3)
    second = pairs("auc_difference") + pairs("permutation_rows")
    renamed = ([row | {"item_id": str(99 - int(row["item_id"][5:]))} for row in file] for file in (second, first))
    assert written(first, second) == written(*renamed)


def test_a_number_in_two_files_is_refused():
    with pytest.raises(MedreproError, match="both hold evidence for p/m/d/c/rate"):
        scored(rows("rate", [1]), rows("rate", [0]))


@pytest.mark.parametrize(
    ("evidence", "check"),
    [
        *(
            (rows(estimator, [value], [truth]), "suit_their_estimator")
            for estimator, value, truth in [
                ("rate", -0.5, None),
                ("difference", 2, None),
                ("mean", float("inf"), None),
                ("ratio", 2, 1),
                ("harmonic", 0, None),
                ("kappa", 0.5, 1),
                ("auc", 0.5, 2),
                ("auprc", 0.5, None),
            ]
        ),
        (rows("auc", [float("nan")], [1]), "suit_their_estimator"),
        (rows("rate", [None], status="ok"), "only_scored_rows"),
        (rows("rate", [1], status="failed", undefined="not run"), "only_scored_rows"),
        (rows("rate", [1]) + rows("mean", [1], metric="rate", first=1), "one_estimator"),
        ([row for part in "xyz" for row in rows("harmonic", [1], [1], part=part)], "two_parts"),
        (rows("auc_difference", [1], [1], part="c"), "a_pair_is"),
        (rows("auc_difference", [1], [1], part="a") + rows("auc_difference", [1], [0], part="b"), "a_pair_is"),
    ],
)
def test_evidence_that_would_give_a_wrong_number_is_refused(evidence, check):
    with pytest.raises(MedreproError, match=check):
        write_table(Evidence, evidence, Path("evidence.parquet"))
