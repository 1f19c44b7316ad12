"""The table of definitions: what it covers, and which definition a number gets."""

import ast
import re

import pytest

from medrepro.detectors.catalogue import DETECTORS
from reports.formats.tex import tex
from reports.glossary import SCOPES, definitions, manual_page, name_of, of_metric, of_number
from reports.legends import Legends
from reports.page import Cell, Grid
from reports.plain import plain_part
from schemas import results, review
from tests.study import ROOT


def test_the_manual_has_the_table():
    assert (ROOT / "docs/glossary.md").read_text() == manual_page() + "\n"
    assert len(definitions(*SCOPES)) == len((ROOT / "reports/glossary.csv").read_text().splitlines()) - 1


def test_latex_can_print_every_definition():
    assert [each.name for each in definitions(*SCOPES) if "medchar" in tex(each.name + each.meaning)] == []


def test_every_detector_and_ending_is_defined():
    detectors = {each.keys: each.name for each in definitions("detector")}
    assert detectors.items() >= {(name, each.title) for name, each in DETECTORS.items()}
    endings = {results.BONFERRONI, results.P_VALUE, results.HOLM, results.REPEAT_SD, results.REPEAT_SE}
    assert {each.keys[1:] for each in definitions("suffix")} == endings | set(review.SUFFIXES)


def test_every_metric_that_a_stage_names_is_defined():
    """This reaches metrics that only some settings give. test_report_tour.py checks those of a whole run."""
    named = set()
    for file in ROOT.glob("stages/*/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Number" and node.args[1:]:
                named.add((file.relative_to(ROOT).parts[1], getattr(node.args[1], "value", None)))
    named = {(protocol, metric) for protocol, metric in named if isinstance(metric, str)}
    assert named > {("qa", "moved"), ("factcheck", "matcher_kappa")}
    named |= {("stagewise", "seen_image"), ("stagewise", "seen_question"), ("factcheck", "sentence_accuracy")}
    assert [
        (p, metric) for p, metric in named if not (of_metric(p, "", metric) or of_metric(p, "funnel", metric))
    ] == []


@pytest.mark.parametrize(
    ("ids", "name"),
    [
        (["traps/m/d/nota/acc_b_first_char"], "Accuracy, on the control, by first character"),
        (["agents/m/d/research/recall"], "Read the study"),
        (["agents/m/d/rag/recall"], "Recall"),
        (
            ["qa/gain/d/c/accuracy", "qa/gain/d/c/accuracy_p", "qa/gain/d/c/accuracy_p_holm"],
            "Accuracy, contrast, p by Holm",
        ),
        (["qa/m/d/c/accuracy", "qa/m/d/c/accuracy_judge_kappa"], "Accuracy, judge's kappa"),
        (["qa/m/d/c/accuracy.report.not_corrected"], "Accuracy, slice"),
        (["judges/m/d/answer/sensitivity"], "Sensitivity"),
        (["mine/m/d/all/accuracy"], ""),
        (["mine/gain/d/all/accuracy", "mine/gain/d/all/accuracy_p"], ""),
    ],
)
def test_a_number_gets_the_definition_of_its_own_protocol_condition_and_ending(ids, name):
    assert name_of(of_number(ids[-1], ids, ["gain"])) == name


def test_a_studys_own_protocol_and_detector_get_no_borrowed_meaning():
    ids = ["mine/m/d/all/accuracy", "detection/m/d/own-vase/auc", "detection/m/d/vase/auc"]
    legends = (Legends(ids, []).of_grid(Grid("", ["Value"], [[Cell("1", number_id=name)]]), "") for name in ids)
    named = [re.findall(r"(\w+): [A-Z]", str(legend)) for legend in legends]
    assert named == [[], ["AUC"], ["AUC", "VASE"]]
    assert plain_part("mine").label("mine", "all", "accuracy") == "all/accuracy"
