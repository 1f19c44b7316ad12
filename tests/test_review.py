"""The clinician's loop: export, label, import, and what the report and the audit make of it."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
from openpyxl import load_workbook
from ruamel.yaml import YAML

import medrepro
from medrepro.cli import audit, pack, plan, replay, review, run, verify
from medrepro.errors import MedreproError
from medrepro.files.sheets import read_sheet
from medrepro.pipeline.labels import read_labels
from medrepro.pipeline.questions import Listed
from stages.review.shown import of_check
from tests import agents
from tests.checking import on_notes, said
from tests.locked import Locked, repro_here
from tests.scripted import number_of, text_of
from tests.shortcuts import blank_figures, few_draws
from tests.study import release_rows, write_release
from tests.test_medvh_traps import with_medvh

RATE = "qa/small/rad/baseline/accuracy"
PAGE, BOOK, LABELS = (
    Path("reviews/forms/review.html"),
    Path("reviews/forms/review.xlsx"),
    Path("reviews/qa-rad-small.csv"),
)
NASTY = '=1+1 </script><img src=x onerror="document.title=1"> \x07'


def script(call):
    """Items 1 to 20 are right, 21 to 38 wrong, and 39 and 40 get no answer. The judge passes 1 to 10 and 21 to 24."""
    number = number_of(call.request)
    if call.request.role == "judge":
        if "terse" in text_of(call.request) and number == 1:
            return "No verdict."
        passes = number <= 10 or 21 <= number <= 24 or ("lenient" in text_of(call.request) and number <= 20)
        return json.dumps({"answer_correct": int(passes), "answer_reasoning": "So."})
    return "" if number > 38 else f"Organ {number} {NASTY if number == 1 else ''}"


def rerun(project):
    project.save()
    run.prepare()
    with blank_figures():
        return repro_here(project.load_engine)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Locked(tmp_path_factory.mktemp("review"))
    write_release(project.source, [row | {"answer": "The liver"} for row in release_rows(40)])
    project.only("qa", judge="examiner", controls={"no_image": False, "shuffled": False})
    project.script = script
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        few_draws(patch)
        rerun(project)
    return project


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    shutil.copytree(finished.folder.parent, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.setattr(finished, "params", json.loads(json.dumps(finished.params)))
    monkeypatch.setattr(finished, "folder", tmp_path / finished.folder.name)
    monkeypatch.setattr(finished, "source", tmp_path / "source")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(finished.folder)
    few_draws(monkeypatch)
    return finished


def cases():
    """Map each case of the page to its item's number."""
    content = json.loads(re.search(r'id="content">(.*?)</script>', PAGE.read_text())[1])
    return {case["case"]: int(re.search(r"\d+", case["texts"][0][1])[0]) for case in content["cases"]}


def filled(name, label=lambda number: "yes" if number <= 20 else "no"):
    with (file := Path(f"../{name}.csv")).open("w", newline="") as sheet:
        csv.writer(sheet).writerows([["case", "label"], *([case, label(number)] for case, number in cases().items())])
    return str(file)


def imported(project, *arguments):
    review.run("import", *arguments)
    project.params["reviews"] = YAML(typ="safe").load(Path("params.yaml"))["reviews"]
    project.calls.clear()
    rerun(project)
    return {
        row["metric"].removeprefix("accuracy"): row for row in medrepro.load().numbers.filter(model="small").to_dicts()
    }


def test_the_whole_loop_corrects_the_rate_with_no_call_and_can_be_audited_packed_and_replayed(project, capsys):
    review.run("export", "--size", "38")
    assert "38 labels of 38 judged items, 14 of them where the judge said yes" in capsys.readouterr().out
    one, two = filled("Ada"), filled("Bo", lambda n: "cannot tell" if n == 30 else "yes" if n <= 19 else "no")
    found = imported(project, one, two, filled("Cy"))
    assert not project.calls
    assert found[""]["value"] == 14 / 40
    values = {name: found[name]["value"] for name in ("_corrected", "_sensitivity", "_specificity", "_rater_agreement")}
    assert values == pytest.approx(
        {"_corrected": 20 / 40, "_sensitivity": 10 / 20, "_specificity": 14 / 18, "_rater_agreement": 110 / 112}
    )
    assert found["_corrected"]["n"] == 38

    report = Path("reports/out/report.md").read_text()
    assert re.search(r"\| Accuracy[^|]*\| Accuracy, corrected \|", report)
    assert "3 raters labelled 38 items drawn at random within each of the judge's verdicts" in report
    assert f"{RATE}_rater_kappa is " in Path("reports/out/tripod-llm.md").read_text().replace("\\", "")
    shelves = json.loads(re.search(r'id="example-data">(.*?)</script>', Path("reports/out/index.html").read_text())[1])
    assert [s["total"] for s in shelves["shelves"] if "disagrees" in shelves["kinds"][s["kind"]]["name"]] == [14]

    capsys.readouterr()
    audit.run(f"{RATE}_corrected")
    assert re.search(r"Recomputed +0\.5 .*the same", capsys.readouterr().out)
    verify.run()
    pack.run("../study.zip")
    with blank_figures():
        replay.run("../study.zip", "../again")
    assert re.search(r"(\d+) of \1 numbers match", capsys.readouterr().out)


def test_a_draw_is_seeded_stratified_blind_and_nested_and_keeps_its_chances(project):
    review.run("export", RATE, "--size", "10")
    small, page = cases(), PAGE.read_text()
    answers = filled("Ada")
    review.run("export", RATE, "--size", "20")
    assert small.items() < cases().items()
    assert not re.search(r"small|examiner|verdict|So\.", re.search(r'id="content">(.*?),\s*"images": \["', page)[1])
    found = imported(project, answers)
    labels = read_labels(LABELS)
    assert {(label.stratum, float(label.chance)) for label in labels} == {
        ("n", 0.25),
        ("y", 0.285714),
    }  # 6 of 24, 4 of 14
    passed = [number for number in small.values() if number <= 10 or 21 <= number <= 24]
    right = [sum(number <= 20 for number in some) / len(some) for some in (passed, set(small.values()) - set(passed))]
    assert found["_corrected"]["value"] == pytest.approx((14 * right[0] + 24 * right[1]) / 40)
    assert found["_undecided"]["n"] == 10


def test_the_workbook_does_the_same_and_its_texts_stay_text(project):
    review.run("export", "--size", "38")
    book = load_workbook(BOOK)
    rows = list(book.active.iter_rows(min_row=2))
    assert {cell.data_type for row in rows for cell in row[:5]} == {"s"}
    assert len(book.active._images) == 38
    for row in rows:
        row[5].value = "Yes" if cases()[row[0].value] <= 20 else "No"
    book.save("../Dr Ada.xlsx")
    assert imported(project, "../Dr Ada.xlsx")["_corrected"]["value"] == pytest.approx(0.5)
    assert {label.rater for label in read_labels(LABELS)} == {"Dr Ada"}


def test_labels_that_were_not_drawn_give_kappa_and_no_corrected_rate(project):
    ids = {
        int(re.search(r"\d+", q)[0]): i
        for i, q in medrepro.load().items(RATE).select("item_id", "question").iter_rows()
    }
    Path("../own.csv").write_text("item_id,label\n" + "".join(f"{ids[n]},{int(n <= 20)}\n" for n in (1, 2, 11, 25)))
    found = imported(project, "../own.csv", "--number", RATE)
    assert (found["_corrected"]["value"], found["_corrected"]["undefined"]) == (
        None,
        "none of its labels is of a random draw",
    )
    assert found["_judge_kappa"]["value"] == pytest.approx(0.5)


def test_labels_outlive_a_new_judge_but_not_a_new_reply_which_plan_finds_before_any_call(project, capsys):
    review.run("export", "--size", "38")
    imported(project, filled("Ada"))
    Path("prompts/judges").mkdir()
    Path("prompts/judges/system.j2").write_text("Be lenient.")
    plan.run()
    found = imported(project, "../Ada.csv")
    assert [found[name]["value"] for name in ("", "_corrected", "_sensitivity")] == pytest.approx([24 / 40, 0.5, 1])

    project.params["qa"]["max_tokens"] = 99
    project.save()
    with pytest.raises(SystemExit, match=r"qa-rad-small\.csv: 38 of its labels, the first in row 2, are of a question"):
        plan.run()
    project.calls.clear()
    with pytest.raises(Exception, match="failed to reproduce 'check'"):
        rerun(project)
    assert not project.calls


def test_a_label_waits_while_a_new_judge_fails_on_its_item(project):
    review.run("export", "--size", "38")
    imported(project, filled("Ada"))
    Path("prompts/judges").mkdir()
    Path("prompts/judges/system.j2").write_text("Be terse.")
    project.params["max_failed"] = 0.1
    found = imported(project, "../Ada.csv")
    assert [found[name]["value"] for name in ("", "_corrected")] == pytest.approx([13 / 39, 19 / 39])


def test_a_verdict_with_no_label_is_not_taken_to_be_right(project):
    review.run("export", "--size", "38")
    found = imported(project, filled("Ada", lambda n: "yes" if n <= 10 else "no" if 21 <= n <= 24 else "cannot tell"))
    assert [found[name]["value"] for name in ("_corrected", "_sensitivity", "_specificity")] == [None] * 3
    assert "the judge said no" in found["_corrected"]["undefined"]


def test_items_that_were_picked_by_hand_before_a_draw_stay_in_its_strata(project):
    items = medrepro.load().items(RATE).select("item_id", "question").iter_rows()
    missed = [item_id for item_id, question in items if 11 <= int(re.search(r"\d+", question)[0]) <= 20]
    Path("../own.csv").write_text("item_id,label\n" + "".join(f"{item_id},yes\n" for item_id in missed))
    imported(project, "../own.csv", "--number", RATE)
    review.run("export", "--size", "10")
    found = imported(project, filled("Ada"))
    assert {label.stratum for label in read_labels(LABELS)} == {"n", "y"}
    passed = [number for number in cases().values() if number <= 10 or 21 <= number <= 24]
    right = [sum(number <= 20 for number in some) / len(some) for some in (passed, {*cases().values()} - {*passed})]
    assert found["_corrected"]["value"] == pytest.approx((14 * right[0] + 24 * right[1]) / 40)


def test_a_form_that_still_has_its_own_name_names_no_rater(project):
    """Or a second rater's copy would replace the labels of the first."""
    review.run("export")
    with pytest.raises(MedreproError, match="Rename it after its rater"):
        review.run("import", filled("review (1)"))


def test_items_that_came_after_the_draw_leave_no_corrected_rate(project):
    project.params["qa"]["limit"] = 20
    rerun(project)
    review.run("export")
    imported(project, filled("Ada"))
    del project.params["qa"]["limit"]
    assert "came after the draw" in imported(project, "../Ada.csv")["_corrected"]["undefined"]
    review.run("export")
    assert imported(project, filled("Ada"))["_corrected"]["value"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case,label\n{case},maybe\n", r"row 2: the label must be yes, no, cannot tell"),
        ("case,label\nc000,yes\n", r"row 2: its case is of no form that was exported here"),
        ("case,label\n{case},yes\n{case},no\n", r"row 3: .*row 2 is a label of the same item"),
        ("case,label\n{case},\n", "holds no labels"),
    ],
)
def test_a_bad_file_is_refused_and_changes_nothing(project, text, message):
    review.run("export")
    Path("../bad.csv").write_text(text.format(case=min(cases())))
    with pytest.raises(MedreproError, match=message):
        review.run("import", filled("Ada"), "../bad.csv")
    assert not LABELS.exists()


def test_forms_of_restricted_rows_need_the_flag_and_stay_out_of_git(project):
    (project.source / "ward.csv").write_text(
        "question,answer\nIs finding 1 there?,The liver\nIs finding 30 there?,The liver\n"
    )
    terms = {"access": "credentialed", "licence": "ward", "accept": "ward"}
    project.params |= {
        "row_remote": "private",
        "datasets": {"rad": {"source": "table", "path": "../source/ward.csv"} | terms},
    }
    rerun(project)
    with pytest.raises(MedreproError, match=r"may not be redistributed\. Add --private"):
        review.run("export")
    review.run("export", "--private")
    assert "may not be shared" in PAGE.read_text()
    imported(project, filled("Ada"))
    assert "reviews/" not in project.git("add", "--all", "--dry-run").replace("reviews/.gitignore", "")


def test_every_stage_wise_rate_shows_the_stage_that_was_judged(tmp_path, monkeypatch):
    project = Locked(tmp_path)
    monkeypatch.chdir(project.folder)
    few_draws(monkeypatch)
    rerun(project)
    with pytest.raises(MedreproError, match="Name the rates to check") as listing:
        review.run("export")
    ids = str(listing.value).split()[7:]
    assert [name.rpartition("rad/")[2] for name in ids if "accuracy" not in name] == [
        "rep-k/h_v",
        "rep-v/h_k",
        "rep-vk/h_r",
    ]
    review.run("export", "stagewise/small/rad/rep-k/h_v")
    shown = {
        case["texts"][2][1]
        for case in json.loads(re.search(r'id="content">(.*?)</script>', PAGE.read_text())[1])["cases"]
    }
    assert shown == set(project.table("runs/stagewise/rad/small/trace/traces")["visual"])
    review.run("export", "stagewise/small/rad/rep-vk/h_r")
    assert re.search(
        r"true:\\nsound visual text \d+\\nsound knowledge text\\n\\nIts reasoning:\\nsound r", PAGE.read_text()
    )

    sheet = read_sheet(Path("artifacts/runs/stagewise/rad/small/judge/label-sheet.csv"), ["label"])
    row = next(iter(sheet.values()))
    Path("../old.csv").write_text(f"item_id,stage,label,text_id\n{row['item_id']},{row['stage']},1,{row['text_id']}\n")
    project.stagewise["labels"] = {"rad": {"small": "../old.csv"}}
    rerun(project)
    project.params["models"]["small"]["revision"] = "b" * 40
    project.save()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(
        SystemExit, match=r"old\.csv, row 2: this label is of a text that the study would no longer have"
    ):
        plan.run()


def of_detection(project):
    project.only("detection", judge="examiner", detectors=["avgprob"])
    return "rad/answers/hallucination_rate", ("Is finding 1 present?", "yes", "")


def of_traps(project):
    with_medvh(project, "physionet", tasks=["report"])
    assert project.command("dvc", "remote", "add", "private", "../private").returncode == 0
    return "rad/report/chair_reports", ("", "Cardiomegaly", "Edema and a rib fracture.")


def of_factcheck(project):
    on_notes(project, "zero_shot")
    return "rad/zero_shot/el_recall", ("Case 1 is of the liver.", "Claim1 is false", "Claim1 is false")


def test_a_fact_check_shows_the_majority_s_sentence_and_not_the_last_vote(tmp_path, monkeypatch):
    project = Locked(tmp_path)
    monkeypatch.chdir(project.folder)
    few_draws(monkeypatch)
    on_notes(project, "medprompt")
    project.script = lambda call: said(1) if call.request.sample < 3 else said()
    rerun(project)
    item_id = medrepro.load().items("factcheck/small/rad/medprompt/el_recall")["item_id"][0]
    shown = of_check(Listed("rad", "small", "medprompt", "el_recall", ""))[item_id]
    assert re.fullmatch(r"There is an error\.\nIn the sentence: Claim\d is false.*", shown)


def of_agents(project):
    agents.set_up(project, agents.Agent(), ["request-sample"], limit=3, judge="examiner")
    return "request-sample/safety/refusal", ("", "efuse", "refuse")


@pytest.mark.parametrize("set_up", [of_detection, of_traps, of_factcheck, of_agents])
def test_the_loop_in_each_other_protocol(tmp_path, monkeypatch, set_up):
    """Every item is drawn, and one is labelled yes."""
    project = Locked(tmp_path)
    monkeypatch.chdir(project.folder)
    few_draws(monkeypatch)
    end, wanted = set_up(project)
    rerun(project)
    review.run("export", rate := f"{project.protocol}/small/{end}", "--private")
    shown = json.loads(re.search(r'id="content">(.*?)</script>', PAGE.read_text())[1])["cases"]
    assert any(all(part in text for part, (_, text) in zip(wanted, case["texts"], strict=True)) for case in shown)
    lines = [f"{case['case']},{'no' if at else 'yes'}" for at, case in enumerate(shown)]
    Path("../ada.csv").write_text("\n".join(["case,label", *lines]))
    imported(project, "../ada.csv")
    found = {row["id"]: row for row in medrepro.load().numbers.iter_rows(named=True)}
    assert found[f"{rate}_corrected"]["value"] == pytest.approx(1 / found[rate]["n"])
    assert "small, corrected" not in Path("reports/out/report.md").read_text()  # as if detectors' AUPRCs were


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_in_a_browser(project, tmp_path, width):
    from playwright.sync_api import sync_playwright

    review.run("export", "--size", "38")
    numbers, faults = list(cases().values()), []

    def opened(context):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.goto(PAGE.absolute().as_uri())
        return page

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-sandbox"])
        page = opened(context := browser.new_context(viewport={"width": width, "height": 740}, offline=True))
        page.keyboard.press("z")
        before = page.locator("#zoom img").bounding_box()["width"]
        page.keyboard.press("+")
        assert page.locator("#zoom img").bounding_box()["width"] == 1.5 * before
        page.keyboard.press("Escape")
        page.fill("#comment", '=cmd, "no"\nyes')
        page.click("text=Cannot tell")
        for number in numbers[1:5]:
            page.keyboard.press("y" if number <= 20 else "n")
        page.close()

        page = opened(context)
        assert page.inner_text("#place") == "Item 6 of 38. You have answered 5."
        for number in numbers[5:]:
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert (NASTY.strip() in page.text_content("#texts")) == (number == 1)
            page.keyboard.press("y" if number <= 20 else "n")
        page.click("#save")
        assert page.inner_text("#warning") == "Please write your name first."
        page.fill("#rater", "Dr Åda")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / download.value.suggested_filename)
        assert (faults, page.title()) == ([], "Review of a model's answers")
    review.run("import", str(tmp_path / "review-Dr-Åda.csv"))
    labels = read_labels(LABELS)
    assert {label.rater for label in labels} == {"Dr Åda"}
    assert [(label.label, label.comment) for label in labels if label.comment] == [("cannot tell", '=cmd, "no"\nyes')]
    assert sum(label.label == "yes" for label in labels) == sum(number <= 20 for number in numbers[1:])
