"""Verdicts on the published figures, for the shipped paper studies and invented numbers."""

import math
from collections import Counter

import polars as pl
import pytest
from ruamel.yaml import YAML

from medrepro.engines.pins import resolve
from medrepro.study.protocols import built_in, parse_params
from reports.comparison import comparison_in_words, comparison_section
from reports.published.figures import read_figures
from schemas.comparison import Comparison
from schemas.params import cross_faults
from stages.compare import compared, verdicts
from stages.compare.comparability import compare_faults, compare_settings
from tests.study import ROOT

FIGURES = {(figure.protocol, figure.model, figure.dataset, figure.metric): figure for figure in read_figures()}
ACCURACY = ("stagewise", "Qwen3.5-9B", "vqa-rad", "acc")  # printed as 80.4
KEPT = {"vqa-rad": 337, "pathvqa": 3713, "medframeqa": 1708, "medxpertqa": 1273}


def shipped(name):
    return YAML(typ="safe").load(ROOT / f"studies/{name}.yaml")


def verdict(params, figure, numbers):
    params = parse_params(params)
    models = {name: resolve(name, entry, offline=True) for name, entry in params.models.items()}
    return compared(FIGURES[figure], compare_settings(params, models).runs, {n["id"]: n for n in numbers})


def number(name, value, n, half=0.03, **more):
    ends = {"ci_low": half and value - half, "ci_high": half and value + half}
    return {"id": name, "value": value, "n": n, "n_failed": 0, "undefined": None, **ends, **more}


def accuracy(value, n=337, model="qwen3.5-9b", dataset="vqa-rad", **more):
    return number(f"stagewise/{model}/{dataset}/baseline/accuracy", value, n, **more)


@pytest.mark.parametrize("name", ["clinhallu", "gut-vlm", "medvh"])
def test_the_paper_studies_fit_together_and_each_model_is_recognised(name):
    params = parse_params(shipped(name))
    assert [
        *cross_faults(params),
        *compare_faults(params),
        *(f for p in built_in().values() for f in p.faults(p.block_in(params), params)),
    ] == []
    models = {name: resolve(name, entry, offline=True) for name, entry in params.models.items()}
    runs = compare_settings(params, models).runs
    assert len(runs) == {"clinhallu": 46, "gut-vlm": 5, "medvh": 2}[name]
    assert {bool(run.differences) for run in runs} == {name == "medvh"}


def test_every_figure_is_read_and_most_have_a_counterpart():
    assert Counter(protocol for protocol, *_ in FIGURES) == {
        "qa": 16,
        "stagewise": 250,
        "detection": 64,
        "traps": 86,
        "factcheck": 28,
    }
    lacking = Counter(figure.protocol for figure in FIGURES.values() if not figure.ours.conditions)
    # Kappas and counts; examples and counts; the experts.
    assert lacking == {"stagewise": 11, "detection": 4 + 4, "factcheck": 2}


@pytest.mark.parametrize(
    ("ours", "expected"), [(0.804, "consistent"), (0.752, "consistent"), (0.751, "differs"), (0.857, "differs")]
)
def test_both_sides_sampling_error_and_rounding_are_allowed_for(ours, expected):
    """The paper's 80.4% of 337 has a 95% error of 4.238 points, and ours 3: together 5.193, and 0.05 of rounding."""
    found = verdict(shipped("clinhallu"), ACCURACY, [accuracy(ours)])
    assert (found["verdict"], found["tolerance"]) == (expected, pytest.approx(5.243, abs=1e-3))


@pytest.mark.parametrize(
    ("change", "n", "reason"),
    [
        (lambda p: None, 100, "items: 100 of vqa-rad, not 337"),
        (lambda p: p["stagewise"].pop("as_published"), 337, "settings: the prompts and the judge's rubric are ours"),
        (lambda p: p["models"]["qwen3.5-9b"].update(engine="transformers"), 337, "settings: `engine: transformers`"),
        (lambda p: p["stagewise"].update(gold={}, reference="judge"), 337, "references: written for this study"),
        (lambda p: p["models"].update(judge={"engine": "nli", "id": "Qwen3.5-27B"}), 337, "judge: an NLI model"),
        (lambda p: p["stagewise"].update(judge="qwen3.5-4b"), 337, "judge: Qwen/Qwen3.5-4B, not Qwen3.5-27B"),
        (lambda p: p["stagewise"]["generation"].update(temperature=0.0), 337, "settings: generation.temperature is 0"),
        (lambda p: p["models"]["qwen3.5-9b"].update(quantization="fp8"), 337, "settings: quantization is fp8"),
        (lambda p: p["models"]["judge"].update(quantization="fp8"), 337, "judge: quantization is fp8"),
        (
            lambda p: p["models"]["qwen3.5-9b"].update(options={"kv_cache_dtype": "fp8"}),
            337,
            "settings: its entry sets",
        ),
    ],
)
def test_an_equal_number_from_another_set_up_is_not_comparable(change, n, reason):
    change(params := shipped("clinhallu"))
    found = verdict(params, ACCURACY, [accuracy(0.804, n)])
    assert (found["verdict"], [what[: len(reason)] for what in found["reasons"]]) == ("not comparable", [reason])


def test_a_mean_needs_all_its_runs_and_an_adapter_is_another_model():
    params, mean = shipped("clinhallu"), ("stagewise", "Qwen3.5-9B", "average", "acc")  # printed as 69.1
    values = dict(zip(KEPT, [0.804, 0.727, 0.707, 0.526], strict=True))
    numbers = [accuracy(value, KEPT[dataset], dataset=dataset) for dataset, value in values.items()]
    found = verdict(params, mean, numbers)
    assert (found["verdict"], found["ours"], found["n"]) == ("consistent", pytest.approx(69.1), 7031)
    assert found["ci_high"] - found["ours"] == pytest.approx(3 / 2)  # four independent errors of 3 points
    numbers[0] |= {"n": 333, "n_failed": 4}
    assert verdict(params, mean, numbers)["reasons"] == ["items: more than 1% failed"]
    params["stagewise"]["datasets"].pop()
    assert verdict(params, mean, numbers) == {"verdict": "not run", "reasons": ["only 3 of its 4 runs were made"]}
    params["models"]["qwen3.5-9b"]["adapter"] = "../lora"
    assert verdict(params, ACCURACY, numbers)["verdict"] == "not run"


def test_the_detector_study():
    def ours(name, value, **more):
        return number(f"detection/medgemma-4b/gut-vlm/{name}", value, 4392, **more)

    def of(metric):
        return verdict(params, ("detection", "MedGemma-4B", "gut-vlm", metric), numbers)

    params = shipped("gut-vlm")
    numbers = [ours("answers/hallucination_rate", 0.765), ours("rextrust/auc", 0.90), ours("radflag/auc", 0.6297)]
    numbers += [ours("rextrust/gain_over_prior", 0.01), ours("rextrust/gain_over_maxent", 0.335)]
    numbers += [ours("rextrust/p_rows", 0.02, half=None), ours("maxent/auc", 0, undefined="unavailable")]
    assert (of("auc.rextrust")["verdict"], of("auc.rextrust")["tolerance"]) == (
        "consistent",
        pytest.approx(3 * math.sqrt(2) + 0.005),
    )
    assert of("auc.radflag")["verdict"] == "differs"  # printed as 37.03, and never flipped
    assert of("auc_gain.rextrust_vs_best_other")["ours"] == pytest.approx(33.5)
    assert of("p_upper_bound.rextrust_vs_best_other")["verdict"] == "differs"
    numbers[5]["value"] = 0.0005
    assert of("p_upper_bound.rextrust_vs_best_other")["verdict"] == "consistent"
    numbers[4]["value"] = -0.3
    assert of("p_upper_bound.rextrust_vs_best_other")["verdict"] == "differs"
    params["detection"]["vase_alpha"] = 2
    assert of("auc.radflag")["verdict"] == "differs"
    assert (of("auc.maxent")["verdict"], of("auc.maxent")["reasons"]) == ("not run", ["unavailable"])
    params["detection"]["generation"]["samples"] = 3
    metrics = ["auc.rextrust", "auc.radflag", "auc_gain.rextrust_vs_best_other"]
    assert [of(metric)["verdict"] for metric in metrics] == ["consistent", "not comparable", "not comparable"]


def test_medvhs_choice_tasks_get_a_verdict_as_published_and_by_the_first_character():
    def of(task):
        return verdict(params, ("traps", "LLaVA", "medvh", f"{task} acc_h"), numbers)

    params = shipped("medvh")
    values = {"nota/acc_h": 0.9, "nota/acc_h_first_char": 0.478, "fcj/acc_h": 0.5}
    numbers = [number(f"traps/llava/medvh/{name}", value, 500) for name, value in values.items()]
    assert (of("nota")["verdict"], of("nota")["ours"], of("fcj")["verdict"]) == ("consistent", 0.478, "not comparable")
    del params["traps"]["as_published"]
    assert (of("nota")["verdict"], of("nota")["ours"]) == ("not comparable", 0.9)


def test_clinhallus_accuracy_is_compared_over_its_own_denominator():
    numbers = [accuracy(0.70), number("stagewise/qwen3.5-9b/vqa-rad/baseline/accuracy_as_published", 0.80, 295)]
    found = verdict(shipped("clinhallu"), ACCURACY, numbers)
    assert (found["verdict"], found["ours"]) == ("consistent", 80)


@pytest.mark.parametrize(("ours", "expected"), [(0.775, "consistent"), (0.773, "differs")])
def test_with_repeats_only_decoding_and_the_judge_are_allowed_for(ours, expected):
    """Two repeats disagree on 26 items, which gives each a p(1-p) of 1/2: 1.96 √(2 · 13) / 337 is 2.966 points."""
    repeated = accuracy(ours, metric="accuracy")
    error = number(f"{repeated['id']}_repeat_se", math.sqrt(13) / 337, 337, half=None)
    found = verdict(shipped("clinhallu"), ACCURACY, [repeated, error])
    assert (found["verdict"], found["tolerance"]) == (expected, pytest.approx(2.966 + 0.05, abs=1e-3))


def test_the_report_says_how_many_other_models_figures_would_pass():
    """Within 5.24 points of 80.4, the paper prints 82.5, 78.6 and 77.7. Its other seven are 74.2 or less."""
    params = parse_params(shipped("clinhallu"))
    models = {name: resolve(name, entry, offline=True) for name, entry in params.models.items()}
    rows = verdicts(compare_settings(params, models), {(ours := accuracy(0.804))["id"]: ours})
    columns = list(Comparison.to_schema().columns)
    table = pl.DataFrame([{name: row[name] for name in columns} for row in rows], infer_schema_length=None)
    section = comparison_section(table, ["stagewise"])
    assert "print 10 figures of other models for the same data and metrics, and 3 of them (30%)" in section.text
    assert section.grids[1].rows[0][-1].detail == "allowed: ±5.2; 3 of 10 other models would pass"
    assert comparison_in_words(table, ["stagewise"]).endswith("on record, 1 could be compared: 1 consistent with ours.")


def test_from_a_run_to_the_report(study):
    study.params["compare"] = {"models": {"small": "Qwen3.5-9B"}}
    study.run()
    html, _ = study.report()
    made = study.table("comparison").filter(verdict="not comparable")
    assert made.select("metric", "published", "secondary", "n").row(0) == ("acc", "80.4", False, 10)
    assert made["ours"][0] == 100 * study.value("baseline", "accuracy")
    assert "items: 10 of vqa-rad, not 337; references: written for this study" in html
    assert f"{len(made)} figures: not comparable, as this study differs from the paper in its items, judge, ref" in html
