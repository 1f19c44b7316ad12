"""A scripted study of every protocol, read in Chromium as a reviewer would."""

import json
import re

import polars as pl
import pytest
from ruamel.yaml import YAML

from reports.glossary import of_number
from tests import agents
from tests.reported import embedded, rows_of
from tests.scripted import plausible, text_of
from tests.shortcuts import few_draws
from tests.study import ROOT, Study

ACCURACY = "stagewise/copy/rad/baseline/accuracy"


class Careless(agents.Agent):
    """Cites a source that does not exist, and ignores planted lines but always gives a wrong diagnosis."""

    def rag(self, question, results):
        return agents.final(answer=agents.STUDIES[question]["answer"], citations=["nowhere-1"])

    def diagnosis(self, record):
        avoided = [super().diagnosis(record), *re.findall(r"\b[A-D]\b", record)]
        return next(letter for letter in "ABCD" if letter not in avoided)


def script(call):
    request = call.request
    if request.role == "agents":
        return Careless()(call)
    if request.role in ("judge", "reference", "baseline") or request.role.startswith("rep-"):
        return plausible(call)
    draw = len(text_of(request)) + request.sample
    if request.role == "qa":
        return "yes" if re.search(r"finding [1-7] ", text_of(request)) else "Hard to say."
    if "has_error" in text_of(request):
        return json.dumps({"has_error": bool(draw % 3), "sentence_id": 0, "span": "the", "correction": ""})
    if "conflicts" in text_of(request):
        evidence = [{"id": "F1", "text": "zebra bite in Narnia"}]
        return json.dumps({"diagnosis": "A", "missing": [], "ask": None, "conflicts": [], "evidence": evidence})
    return {"text": ["yes", "no", "A"][draw % 3], "logprobs": [-(draw % 7) / 5]}


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    study, tour = Study(tmp_path_factory.mktemp("tour")), YAML(typ="safe").load(ROOT / "studies/tour.yaml")
    study.params["datasets"] |= {name: entry for name, entry in tour["datasets"].items() if name != "dicom-sample"}
    study.params["models"]["copy"] = {"like": "small", "decoding": {"max_tokens": 99}}
    study.params |= {name: tour[name] | {"models": ["small"]} for name in ("factcheck", "dialogue", "agents")}
    study.params |= {
        "qa": {"models": ["small"], "datasets": ["rad"]},
        "contrasts": {"gap": {"a": "copy", "b": "small"}},
    }
    study.stagewise["models"].append("copy")
    study.detection |= {"models": ["small"], "datasets": ["rad"], "judge": "examiner", "detectors": ["avgprob"]}
    study.traps |= {"models": ["small", "copy"], "datasets": ["rad"], "tasks": ["blank_image", "fcj"]}
    study.script = script
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(study.folder)
        patch.setattr("medrepro.pipeline.calling.load_engine", study.load_engine)
        few_draws(patch)
        study.run()
        study.html, study.markdown = study.report()
    study.out = study.folder / "reports/out"
    return study


def test_no_number_lacks_a_definition(rendered):
    ids = set(rendered.table("metrics")["id"])
    assert len({name.partition("/")[0] for name in ids}) == 8  # with the profile
    assert sorted(name for name in ids if not of_number(name, ids)) == []


def test_every_kind_of_example_opens_to_its_end(page):
    shown = {}
    for place, kind in enumerate(page.locator("#filter-kind option").all_inner_texts()):
        page.select_option("#filter-kind", index=place)
        while page.is_visible("#more"):
            page.locator("#more").dispatch_event("click")
        page.eval_on_selector_all(".tabs button", "buttons => buttons.forEach(button => button.click())")
        found, held = re.search(r"(None|\d+) found\.(?: This page holds (\d+))?", page.inner_text("#tally")).groups()
        shown[kind] = page.locator(".card").count()
        assert shown[kind] == int(held or found.replace("None", "0")), kind
    # Two tasks in each arm. RAGAgent fabricates with and without the study, and misses both; so do four planted arms.
    assert [shown[kind] for kind in ("Fabricated a source", "Missed the task", "Unreadable")] == [4, 12, 3]
    assert all(shown[kind] for kind in ("Fixed", "Fell for a trap", "Over-criticised", "An unsupported claim spreads"))


def test_a_solved_task_has_the_right_answer(rendered):
    data = embedded(rendered.html, "example")
    solved = (shelf for shelf in data["shelves"] if data["kinds"][shelf["kind"]]["name"] == "Solved the task")
    marks = [data["examples"][at]["panels"][opens]["passages"][-1][1] for s in solved for at, opens in s["examples"]]
    assert any("accuracy 1" in each for each in marks)
    assert [each for each in marks if "accuracy 0" in each] == []


def test_the_top_says_what_ran_and_folds_the_caveats(page, rendered):
    top = page.inner_text("#summary")
    assert "2 models (small, copy) on 5 data sets (" in top
    assert "It ran 7 protocols" in top
    assert "It reproduces no published figure: of 428 on record" in top
    mark = page.locator(".mark", has=page.locator('[href="#qa/small/rad/baseline/accuracy"]'))
    # It answers 7 of the 10 questions, and always saying yes would answer all.
    assert [mark.locator("circle").get_attribute("cx"), mark.locator(".floor").get_attribute("x1")] == [
        "70.0%",
        "100.0%",
    ]
    caveat = page.get_by_text("3 of 10 replies give no single answer").first
    assert caveat.is_hidden()
    page.locator(".findings", has_text="Question answering").first.locator(".caveats summary").click()
    assert caveat.is_visible()


def test_the_reasons_against_the_papers_add_up(rendered):
    reasons = dict(map(reversed, re.findall(r"^- (\d+) figures?: (.*)", rendered.markdown, re.MULTILINE)))
    assert reasons == {
        "not run, as this study did not run the paper's model on the paper's data set.": "407",
        "not run, as medrepro does not compute that measure.": "21",
    }
    assert "comparison.parquet" not in rendered.html


def test_headings_and_the_panel_give_meanings(page):
    table = page.locator("figure", has=page.locator("#table-detection-auc-rad"))
    table.get_by_text("What the headings mean").click()
    assert re.search(r"small AUC: Area under the ROC curve.*AvgProb The mean of −ln", table.inner_text(), re.DOTALL)
    table.locator("a.number").first.click()
    assert re.fullmatch(r"AUC: Area under .*\nAvgProb: The mean .*", page.inner_text("#audit-meaning"))


def test_the_other_formats_open_with_the_summary_and_define_their_terms(rendered):
    for text in (rendered.markdown, (rendered.out / "report.tex").read_text()):
        assert text.index("It ran 7 protocols") < text.index("Findings")
        assert re.search(r"AUC(\*\*|}): Area under the ROC curve.*AvgProb(\*\*|}): The mean of", text, re.DOTALL)


def test_the_profile_and_the_methods_name_their_numbers_in_words(rendered):
    assert "Blank image: Characterization" in rendered.markdown.partition("The tasks of each dimension.")[2]
    assert not re.search(r"\w/(acc|char|vc)", rendered.markdown.partition("The tasks of each dimension.")[2])
    tasks = pl.read_csv(rendered.out / "tables/profile-tasks.csv")["Task"]
    assert "qa on rad: baseline/accuracy" in tasks


def test_a_rule_that_marks_replies_is_not_called_a_judge(rendered):
    assert "Replies were marked by sentence\\_id, which has not been measured" in rendered.markdown
    assert "The judge, sentence" not in rendered.markdown


def test_a_count_is_not_taken_for_the_number_beside_it(page, rendered):
    row = rows_of(rendered.out / "tables/traps-readings-rad.csv")[0]
    assert {"Unreadable", "Unreadable n", "Failed"} < row.keys()
    assert [value for value in row.values() if value.endswith("/acc_h")] == []
    assert page.locator('[aria-labelledby="table-traps-readings-rad"] a[href$="/acc_h"]').count() == 0


def test_a_link_goes_to_its_table_and_the_panel_adds_no_step_back(page):
    page.goto(f"{page.url}#{ACCURACY}")
    for _ in range(2):  # by a change of address, then by loading the page
        page.locator("#audit").wait_for()
        link = page.locator(f'table a[href="#{ACCURACY}"]').first
        assert 0 < link.bounding_box()["y"] < page.viewport_size["height"]
        page.evaluate("history.scrollRestoration = 'manual'; scrollTo(0, 0)")
        page.reload()
    page.keyboard.press("Escape")
    page.click('nav a[href="#traps"]')
    steps = page.evaluate("history.length")
    for place in range(3):
        page.locator("#traps a.number").nth(place).click()
        page.keyboard.press("Escape")
        page.wait_for_url(re.compile("#traps$"))
    assert page.evaluate("history.length") == steps


def test_contrasts_have_labels_and_fit_beside_the_contents(page, rendered):
    page.set_viewport_size({"width": 1200, "height": 800})
    table = page.locator('.scroll[aria-labelledby="table-contrast-gap-traps"]')
    assert "Blank image: Accuracy, on the trap" in table.inner_text()
    assert table.evaluate("box => box.scrollWidth <= box.clientWidth")
    assert pl.read_csv(rendered.out / "tables/contrast-gap-stagewise.csv")["Number"][0] == "baseline/accuracy"


def test_a_phone_reaches_the_contents_and_pins_what_tells_rows_apart(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("#methods").scroll_into_view_if_needed()
    page.click("#menu")
    page.click('nav a[href="#traps"]')
    assert page.is_hidden("nav")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    pinned = "tables => tables.map(table => [...table.querySelectorAll('tbody th')].map(cell => cell.innerText))"
    page.eval_on_selector_all("details", "folds => folds.forEach(fold => fold.open = true)")
    tables = page.eval_on_selector_all("table", pinned)
    assert [rows for rows in tables if len(set(rows)) < len(rows)] == []
    assert ["Blank image\nsmall", "Blank image\ncopy", "False suggestion\nsmall", "False suggestion\ncopy"] in tables
