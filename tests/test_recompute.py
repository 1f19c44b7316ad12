"""One number from its own evidence is the number that `score` gives from all of it."""

from itertools import product
from pathlib import Path

from medrepro.files.tables import read_table, write_table
from medrepro.provenance.numbers import name_of
from schemas.results import FLOORS, REFERENCES, Evidence, ScoreSettings
from stages.score import derive, derive_one
from tests.shortcuts import few_draws
from tests.test_score import A, pairs, rows


def test_means_and_corrected_p_values_come_from_just_the_runs_that_they_rest_on(tmp_path, monkeypatch):
    few_draws(monkeypatch)
    files = {}
    for at, (dataset, model) in enumerate(product("de", ["m", "n", FLOORS, REFERENCES])):
        names = {"dataset": dataset, "model": model}
        evidence = rows("rate", [1] * at + [0, 0, None], metric="fix", **names)
        if model in "mn":
            evidence += pairs("permutation_rows", a=[score + at * (score < 1) / 9 for score in A], **names)
        files["p", dataset, model] = str(tmp_path / f"{at}.parquet")
        write_table(Evidence, evidence, Path(files["p", dataset, model]))
    numbers, _ = derive(settings := ScoreSettings(seed=3, evidence=list(files.values())))
    assert {"p/average/average/c/fix", "p/m/d/c/permutation_rows_bonferroni"} < {number["id"] for number in numbers}

    tables = {file: read_table(Evidence, Path(file)) for file in files.values()}
    for number in numbers:
        name = name_of(number)
        (source,) = name.sources([], settings)
        own = [(f, tables[f].filter(metric=source.metric)) for run, f in files.items() if source.rests_on(*run)]
        assert derive_one(name, own, settings) == number
        if source == name:  # no run is read in vain
            assert sum(evidence["value"].count() for _, evidence in own) in (number["n"], 2 * number["n"])
