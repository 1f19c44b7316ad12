"""One rendered study: its files, its page in Chromium, and its LaTeX compiled."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from medrepro.cli import report
from medrepro.errors import MedreproError
from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from reports import stagewise
from reports.browser import Browser
from schemas.data import Items, Manifest
from schemas.report import RenderSettings
from tests.reported import AWKWARD, ITEMS, SECRET, embedded, rows_of, set_up
from tests.study import Study

ACCURACY = "stagewise/small/rad/baseline/accuracy"
LOSS = "stagewise/twin_v1.5/rad/rep-k/delta_accuracy"


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("report"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(study.folder)
        patch.setattr("medrepro.pipeline.calling.load_engine", study.load_engine)
        patch.setattr("medrepro.stats.totals._DRAWS", 1000)
        set_up(study)
        study.run()
        study.html, study.markdown = study.report(figures=True)
        report.run("--private")
    study.out, study.private = study.folder / paths.REPORT, study.folder / report.PRIVATE
    return study


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_the_private_page_holds_restricted_rows_and_all_else_has_the_same_bytes(rendered):
    shared, private = contents(rendered.out), contents(rendered.private)
    assert [name for name, data in shared.items() if SECRET.encode() in data] == []
    assert {name for name, data in private.items() if shared.get(name) != data} == {"index.html", ".gitignore"}
    assert "no examples from ward" in rendered.html
    assert "medrepro report --private" in rendered.html
    public, own = (embedded(files["index.html"].decode(), "example") for files in (shared, private))
    assert {shelf["dataset"] for shelf in public["shelves"]} == {"rad"}
    assert SECRET in json.dumps(own)
    assert len(public["images"]) <= ITEMS + 1  # each once, with the blank one
    assert len(own["images"]) == len(public["images"]) + 4


def test_totals_of_examples_are_true_beyond_the_cap(rendered):
    data = embedded(rendered.html, "example")
    shelves = {data["kinds"][s["kind"]]["name"]: s for s in data["shelves"] if s["model"] == "small"}
    items = range(1, ITEMS + 1)
    assert {name: shelf["total"] for name, shelf in shelves.items()} == {
        "Fixed": sum(1 for n in items if n % 2 and (n % 5 or n % 3 == 0)),
        "Broken": sum(1 for n in items if n % 2 == 0 and (n % 5 == 0 or n % 3)),
        "Hallucinated stage": 27,
        "Wrong answer": sum(n % 2 for n in items),
        "Hallucinated answer": 10,
        "Confidently wrong": 5,
        "Fell for a trap": 24,
    }
    assert len(shelves["Hallucinated stage"]["examples"]) == 25
    for name, (before, after) in {"Fixed": ("no", "yes"), "Broken": ("yes", "no")}.items():
        for place, opens in shelves[name]["examples"]:
            panels = data["examples"][place]["panels"]
            assert [panels[at]["passages"][-1][1] for at in (0, opens)] == [before, after]


def test_an_image_from_elsewhere_is_refused(rendered, tmp_path, monkeypatch):
    shutil.copytree(rendered.folder / "artifacts", tmp_path / "study/artifacts")
    monkeypatch.chdir(tmp_path / "study")
    data = paths.DATA / "rad"
    design = stagewise.PART.design.model_validate(RenderSettings.read(paths.settings("render")).designs["stagewise"])
    rows, restricted = pl.read_parquet(data / "items.parquet").to_dicts(), next(paths.DATA.glob("ward/images/*"))
    Image.new("RGB", (4, 4), "pink").save(tmp_path / "outside.png")
    (data / "images" / restricted.name).symlink_to(tmp_path / "outside.png")
    for name, message in {
        str(restricted.resolve()): "outside its folders",
        f"../ward/images/{restricted.name}": "outside its folders",
        f"images/{restricted.name}": "not the image that the models saw",
    }.items():
        write_table(Items, (row | {"images": [name]} for row in rows), data / "items.parquet")
        browser = Browser(paths.DATA, paths.RUNS, [Manifest.read(data / "manifest.json")], 0, private=False)
        with pytest.raises(MedreproError, match=message):
            browser.add("stagewise", stagewise.PART, design, {})

    paths.settings("render").write_text(paths.settings("render").read_text().replace('"rad"', '"../rad"'))
    with pytest.raises(MedreproError, match="should match pattern"):
        report.run("--private")


def test_the_command_gives_the_path_or_says_what_to_run(rendered, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(rendered.folder)
    report.run()
    assert Path(capsys.readouterr().out.strip()).read_text() == rendered.html
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MedreproError, match="Run `dvc repro`"):
        report.run("--private")


def test_markdown_opens_with_the_findings_and_keeps_text_as_text(rendered):
    findings = rendered.markdown.split("\n## ")[1]
    for words in (
        "baseline accuracy is the same for 2 models: 50.0% (",
        "is visual recognition for 2 of the 2 models",
        "The intervals show a gain with visual recognition and with both.",
        "by 2 detectors alike",
        "No detector is shown to be best",
        "lower on the trap than on its control in 4 of 4",
    ):
        assert words in findings
    blocks = MarkdownIt().enable("table").parse(rendered.markdown)
    pieces = [piece for block in blocks for piece in block.children or []]
    assert {piece.type for piece in pieces} == {"text", "softbreak", "strong_open", "strong_close", "image"}
    assert AWKWARD in "".join(piece.content for piece in pieces)


def test_spreadsheets_hold_numbers_and_no_formula(rendered):
    every = pl.read_csv(rendered.out / "numbers.csv", infer_schema_length=None)
    assert every.equals(rendered.table("metrics").select(every.columns))
    rows = rows_of(rendered.out / "tables/stagewise-replacements-rad.csv")
    (row,) = [row for row in rows if row["Δ accuracy id"] == LOSS]
    assert [float(row[name]) for name in ("Δ accuracy", "Δ accuracy n")] == pytest.approx([-100 / 6, 30])
    assert float(row["Δ accuracy low"]) < float(row["Δ accuracy"]) < float(row["Δ accuracy high"])
    assert rows_of(rendered.out / "tables/data.csv")[1]["Licence"] == f"'{AWKWARD}"


def test_bold_is_for_the_best_among_rivals(rendered):
    def bold(name):
        text = (rendered.out / f"tables/{name}.tex").read_text().partition("\\midrule")[2].partition("\\bottomrule")[0]
        return [re.findall(r"\\textbf\{(.*?)\}", line) for line in text.splitlines() if " & " in line]

    assert bold("detection-auc-rad") == [["100.0"], ["100.0"], [], [], []]
    assert bold("stagewise-main-rad") == [["50.0", "90.0", "0.0", "0.0"]] * 2
    assert not any(bold("traps-floors-rad") + bold("stagewise-replacements-rad"))


def compiled(rendered, folder, name, body=None):
    """The exit status, and the PDF's text or else the log."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex and pdftotext are not installed")
    if subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode:
        pytest.skip("LaTeX has no booktabs")
    shutil.copytree(rendered.out, folder, dirs_exist_ok=True)
    if body:
        preamble = r"\documentclass{article}\usepackage{booktabs}\input{numbers}\begin{document}"
        (folder / f"{name}.tex").write_text(preamble + body + r"\end{document}")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", name], cwd=folder, capture_output=True
    )
    if done.returncode:
        return done.returncode, done.stdout.decode(errors="replace").replace("\n", "")
    return 0, " ".join(subprocess.check_output(["pdftotext", f"{name}.pdf", "-"], cwd=folder, text=True).split())


def test_the_latex_report_compiles_and_keeps_text_as_text(rendered, tmp_path):
    status, text = compiled(rendered, tmp_path, "report")
    assert status == 0, text
    for words in ("=1+1 </script><script>alert(1)</script>", r"$x$ \relax #{}", "50% a", "[U+80BA][U+708E]"):
        assert words in text


def test_a_paper_takes_each_table_and_number_and_an_unknown_id_is_an_error(rendered, tmp_path):
    tables = "".join(rf"\input{{tables/{path.name}}}\par" + "\n" for path in rendered.out.glob("tables/*.tex"))
    macros = " ; ".join(rf"\med{field}{{{LOSS}}}" for field in ("value", "low", "high", "n"))
    body = rf"\section{{Of \medfull{{{ACCURACY}}}}} {macros}\par\input{{methods}}\par {tables}"
    status, text = compiled(rendered, tmp_path, "paper", body)
    assert status == 0, text
    loss, accuracy = rendered.number("rep-k", "delta_accuracy", "twin_v1.5"), rendered.number("baseline", "accuracy")
    assert f"−16.7 ; −{-100 * loss['ci_low']:.1f} ; +{100 * loss['ci_high']:.1f} ; 30" in text
    assert f"Of 50.0% ({100 * accuracy['ci_low']:.1f} to {100 * accuracy['ci_high']:.1f}, n=30)" in text
    status, log = compiled(rendered, tmp_path, "paper", r"\medvalue{stagewise/no_such/number}")
    assert status
    assert "No number has the id stagewise/no_such/number" in log


def test_a_number_opens_its_audit_by_keyboard_and_by_link(page, rendered):
    assert page.locator("h2").first.inner_text() == "Findings"
    linked = page.eval_on_selector_all("a.number", "links => links.map(link => link.hash.slice(1))")
    assert {ACCURACY, "traps/floors/rad/style-fcj/guess_b", "detection/small/rad/radflag/calls"} < set(linked)
    assert set(linked) <= set(rendered.table("metrics")["id"])

    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    panel = page.locator("#audit")
    assert page.url.endswith(f"#{linked[0]}")
    assert f"medrepro audit {linked[0]}" in panel.inner_text()
    page.keyboard.press("Escape")
    page.wait_for_url(re.compile(r"\.html$"))
    assert panel.is_hidden()
    assert page.evaluate("document.activeElement.hash") == f"#{linked[0]}"

    page.goto(f"{page.url}#{ACCURACY}")
    page.reload()
    facts = dict(zip(*(panel.locator(tag).all_inner_texts() for tag in ("dt", "dd")), strict=True))
    number, manifest = (
        rendered.number("baseline", "accuracy"),
        Manifest.read(rendered.folder / paths.DATA / "rad/manifest.json"),
    )
    assert facts.items() >= {
        ("Stored value", "0.5"),
        ("95% interval", f"{number['ci_low']} to {number['ci_high']}"),
        ("Items", "n = 30, of which 0 unreadable; 0 failed, and left out"),
        ("Clusters", "30"),
        ("Judge", "examiner (example/</script>_%$)"),
        ("Data set", "rad: VQA-RAD, from a local copy"),
        ("Licence", "CC0-1.0"),
        ("Content hash", manifest.content_hash),
        ("Model", f"small: example/small; transformers, float32; commit {'a' * 40}"),
    }
    page.goto(page.url.replace("/rad/", "/average/"))
    panel.get_by_text(AWKWARD).first.wait_for()  # the licence of one of this mean's data sets
    page.goto(f"{page.url}x")
    panel.get_by_text("This report has no such number.").wait_for()


def test_examples_are_filtered_by_keyboard_and_shown_as_text(page):
    cards, tally = page.locator(".card"), page.locator("#tally")
    assert "26 found" in tally.inner_text()
    page.focus("#filter-kind")
    for key in ("ArrowDown", "ArrowDown", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert "27 found. This page holds 25 of them" in tally.inner_text()
    page.locator("#more").press("Enter")
    assert cards.locator("h3 small").all_inner_texts() == ["twin_v1.5 on rad"] * 10
    assert cards.nth(5).evaluate("card => card === document.activeElement")

    baseline, replaced = cards.nth(5).locator(".column").all()
    assert f"invented view by baseline: {AWKWARD}" in baseline.inner_text()
    assert "Given, from its own baseline. Hallucinated: scripted" in replaced.inner_text()
    assert baseline.bounding_box()["y"] == replaced.bounding_box()["y"]
    for key in ("Tab", "Space"):
        page.keyboard.press(key)
    assert "knowledge of rep-v here" in replaced.inner_text()

    page.select_option("#filter-kind", label="Confidently wrong")
    assert (cards.count(), "did not run" in tally.inner_text()) == (0, True)
    page.select_option("#filter-model", "")
    assert re.search(r"Truth\syes.*Answer\sno.*1\. no\s2\. no.*RadFlag: 0\.000", cards.first.inner_text(), re.DOTALL)
    page.select_option("#filter-kind", label="Fell for a trap")
    trap, control = cards.first.locator(".column").all_inner_texts()
    assert ("Wrong." in trap, "Correct. It chooses" in control) == (True, True)
    decoded = "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    assert min(page.eval_on_selector_all("img", decoded)) > 0


def test_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    for kind in page.locator("#filter-kind option").all_inner_texts():
        page.select_option("#filter-kind", label=kind)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, kind
    page.locator("a.number").first.click()
    assert page.locator("#audit").evaluate("panel => panel.open && panel.scrollWidth <= panel.clientWidth")


def test_a_wrong_answer_is_shown_beside_its_control(chromium, study):
    study.params["qa"] = {}
    study.only("qa")
    study.script = lambda _call: "no"
    study.run()
    page = chromium.new_page(offline=True)
    page.set_content(study.report()[0])
    asked, control = page.locator(".card").first.locator(".column").all_inner_texts()
    page.close()
    assert (asked.startswith("As asked"), control.startswith("Without the image")) == (True, True)
