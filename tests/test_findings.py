"""What a report claims and sets in bold, on numbers made by hand."""

from itertools import product

import polars as pl
import pytest

from reports import detection, stagewise, traps
from reports.claims import across_models
from reports.figures import drawing
from reports.formats.tex import tex
from reports.numbers import Number, Numbers
from reports.page import Chapter, Grid, Section, with_best, with_names
from schemas.detection import DetectionDesign
from schemas.stagewise import StagewiseDesign
from schemas.traps import TrapsDesign


def number(value, half=0.05, name=""):
    low, high, why = (None, None, "it is empty") if value is None else (value - half, value + half, None)
    counts = {"n": 50, "n_failed": 0, "n_unreadable": 0, "n_clusters": 50}
    return Number(id=name, value=value, ci_low=low, ci_high=high, undefined=why, judge=None, **counts)


def words(sentence):
    return "".join(part if isinstance(part, str) else part.text for part in sentence)


def found(module, design, values):
    """`values` is by model, condition and metric. Every interval reaches 0.05 to each side."""
    protocol = module.__name__.removeprefix("reports.")
    rows = [
        vars(number(value, name=f"{protocol}/{model}/d/{condition}/{metric}"))
        | {"protocol": protocol, "metric": metric}
        for (model, condition, metric), value in values.items()
    ]
    models = sorted({model for model, _, _ in values} - {"average", "floors"})
    numbers = Numbers(pl.DataFrame(rows), pl.DataFrame(), protocol, module.PART.style_of)
    return list(
        map(words, module.PART.findings(design.model_construct(models=models, datasets=["d"], derived=[]), numbers))
    )


@pytest.mark.parametrize(
    ("values", "highest", "expected"),
    [
        ([0.5, 0.7, 0.55], True, "The best is b,"),
        ([0.5, 0.7, 0.55], False, "No model is shown to be best"),
        ([0.5, 0.7, 0.65], False, "The best is a,"),
        ([0.5, 0.7, 0.65], True, "No model is shown to be best"),
        ([0.5, 0.6001], True, "No model is shown to be best"),  # both ends print as 55.0
        ([0.5, None], True, "It is 50.0% for a. It is undefined for 1 other model."),
        ([None, None], True, "It is undefined: it is empty."),
    ],
)
def test_a_best_model_needs_an_interval_clear_of_all_others(values, highest, expected):
    assert expected in words(across_models("It", dict(zip("abc", map(number, values), strict=False)), highest=highest))


def test_a_wide_interval_far_down_the_ranking_still_prevents_a_winner():
    assert "No model" in words(across_models("It", {"a": number(0.8), "b": number(0.6), "c": number(0.5, half=0.3)}))


def test_stagewise_findings_follow_the_intervals_and_stay_short():
    own = {("baseline", "accuracy"): 0.5, ("rep-k", "h_v"): 0.4, ("rep-v", "h_k"): 0.32, ("rep-vk", "h_r"): 0.1}
    deltas = {("rep-v", "delta_accuracy"): 0.04, ("rep-k", "delta_accuracy"): -0.2, ("rep-vk", "delta_accuracy"): 0.2}
    _, stages, changes = found(stagewise, StagewiseDesign, {("m", *name): v for name, v in (own | deltas).items()})
    assert (
        "40.0% of its visual recognition, 32.0% of its knowledge recall and 10.0% of its reasoning. No stage" in stages
    )
    assert changes.endswith(
        "+20.0 points with both. The intervals show a gain with both, and a loss with knowledge recall."
    )

    values = {(f"m{at}", *name): value for at, (name, value) in product(range(11), own.items())}
    values |= {("average", *name): 0.01 for name in deltas} | {("m3", "rep-vk", "h_r"): 0.9}
    _, stages, changes = found(stagewise, StagewiseDesign, values)
    assert "90.0% in m3's reasoning" in stages
    assert stages.endswith("is reasoning for 1 of the 11 models.")
    assert changes.endswith("none shows a change. Here n counts each model's answers.")


def test_a_control_is_no_detector_and_the_best_detector_is_held_against_it():
    aucs = {"vase": 0.8, "radflag": 0.53, "avgprob": None, "question-prior": 0.85, "answer-length": 0.5}
    values = {("m", name, "auc"): value for name, value in aucs.items()} | {("m", "answers", "hallucination_rate"): 0.3}
    _, best, control = found(detection, DetectionDesign, values)
    assert "80.0%, by VASE on m's answers. The interval lies above chance (50%) for 1 of 2 AUCs." in best
    assert "is VASE for 1 of 1 model" in best
    assert "which question was asked gives 85.0%. The highest AUC is not shown to be above" in control


def on_a_trap(trap, control, **floors):
    own = {"acc_h": trap, "acc_b": control, "char": 2 * trap * control / (trap + control)}
    floors = {"guess_h": 0.25, "guess_char": 0.25, "escape_char": 0.0, "second_last_char": 0.1} | floors
    values = {(who, "nota", name): v for who, some in {"m": own, "floors": floors}.items() for name, v in some.items()}
    return found(traps, TrapsDesign, values)


def test_a_gap_between_trap_and_control_is_no_difference_while_the_intervals_overlap():
    counts, widest = on_a_trap(0.5, 0.58)
    assert "in none of 1 pairing of a model and a task, and higher in none." in counts
    assert widest.endswith("shows no difference.")


@pytest.mark.parametrize(
    ("trap", "control", "floors", "beaten"),
    [
        (0.5, 0.58, {}, "1"),
        (1.0, 0.0, {}, "none"),  # it always escapes
        (0.5, 0.58, {"guess_char": 0.5}, "none"),
        (0.5, 0.58, {"escape_char": 0.5}, "none"),
        (0.5, 0.58, {"second_last_char": 0.5}, "none"),
    ],
)
def test_skill_at_a_trap_is_held_against_every_floor(trap, control, floors, beaten):
    assert on_a_trap(trap, control, **floors)[0].endswith(f"the last option but one) in {beaten}.")


def test_the_best_follows_the_arrow_and_needs_a_rival():
    table = [(0.6, 0.6, 0.6, 0.6), (0.6001, 0.0, 0.9, None), (0.2, None, 0.1, None)]
    rows = with_best(["a ↑", "b ↓", "c", "d ↑"], [[number(value).cell() for value in row] for row in table])
    assert [[int(cell.best) for cell in row] for row in rows] == [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]]


def test_no_two_tables_share_a_file():
    grids = [Grid(caption, [], []) for caption in ("Card of a_b. 3 rows.", "Card of a.b. 4 rows.", "../肺")]
    (chapter,) = with_names([Chapter("", [], [], [Section("", grids=grids)], "")])
    assert [grid.name for grid in chapter.grids] == ["card-of-a-b", "card-of-a-b+2", "table"]


def test_latex_keeps_accents_quotes_and_hyphens():
    assert tex('"Pérez" --all\x00') == r"{``}P\'{e}rez'' -{}-all{[}U+0000{]}"


@pytest.mark.filterwarnings("error")
def test_a_label_in_a_figure_stays_text(tmp_path):
    with drawing(tmp_path / "f", 4, 1) as figure:
        figure.subplots().set_title(r"<script> $\nothing_$ 5% 肺炎")
    assert r"&lt;script&gt; $\nothing_$ 5% 肺炎" in (tmp_path / "f.svg").read_text()
