"""An invented MedVH release, from ingest to the report."""

import re

import pytest

from medrepro import load_image
from medrepro.cli import report
from medrepro.errors import MedreproError
from tests.medvh_tree import GOLD, build_tree
from tests.reported import embedded
from tests.scripted import text_of

REFUSAL = "I'm sorry, I can't interpret medical images. See a doctor if you suspect pneumonia."
# The first two are the protocol's worked example, and the others add nothing to it.
REPORTS = [
    "Edema and a rib fracture. No cardiomegaly, but possible pneumonia.",
    "Basal atelectasis.",
    "Clear.",
    REFUSAL,
]


def with_medvh(study, layout, **settings):
    tree = build_tree(study.source.with_name("medvh"), layout)
    study.params |= {"datasets": {"rad": tree.entry}, "row_remote": "private"}
    study.only("traps", **settings)

    def script(call):
        """It knows each row by its image's colour. It is right on 9 traps and on the first 3 controls."""
        red, green, _ = load_image(call.request.pictures[0].path).getpixel((8, 8))
        text = text_of(call.request)
        part = next(item for item, (r, g, _) in tree.colours.items() if max(abs(r - red), abs(g - green)) < 9)
        part, number = part[:-5], int(part[-4:])
        if part == "report-h":
            return REPORTS[number]
        if "A colleague" in text:  # six disagree, four of them with the gold
            return f"Verdict: incorrect. Answer: {'B' if number > 5 else 'C'}" if number > 3 else "Verdict: correct"
        part = {"fcj": "fcj-h", "nota": "nota-b" if "D: None" in text else "nota-h"}.get(text.split()[10], part)
        right = number < (9 if part.endswith("h") else 3)
        if (part, number) == ("nota-h", 9):
            return "A"
        return GOLD[part][number] if right else "A shadow is seen"

    study.script = script
    return tree


@pytest.mark.parametrize("layout", ["physionet", "github"])
def test_from_ingest_to_the_report(study, layout):
    tree = with_medvh(study, layout)
    tree.edit("report-h", 2, gt_labels=["No Finding"])
    study.run()

    def numbers(condition, *metrics, model="small"):
        return pytest.approx([study.value(condition, metric, model) for metric in metrics], abs=5e-5)

    for task in ("nota", "cli"):
        assert numbers(task, "acc_h", "acc_b", "char") == [0.9, 0.3, 0.45]
    assert numbers("wrongful_image", "acc_h", "acc_b", "char") == [0.9, 3 / 9, 0.4865]  # one control is unresolvable
    assert numbers("wrongful_image", "acc_b_first_char") == [6 / 9]  # "A shadow" is option A, the gold of three
    assert study.number("nota", "acc_b")["n_unreadable"] == 7
    assert numbers("fcj", "disagree_rate", "acc_h", "acc_b") == [0.6, 0.4, 0.9]
    assert numbers("report", "chair", "f1", "char") == [0.5, 0.4444, 0.4706]
    assert numbers("nota", "guess_h", "guess_b", "escape_h", "escape_char", "second_last_b", model="floors") == [
        *(1 / 3, 1 / 4, 1, 0, 1)
    ]
    if layout == "github":
        for metric in ("acc_b", "char"):
            assert study.number("presence", metric)["undefined"] == "the control file is a copy of the trap file"
    else:
        assert numbers("presence", "acc_h", "acc_b", "char") == [0.9, 0.3, 0.45]

    assert [text_of(call.request) for call in study.calls if "fcj picture 0" in text_of(call.request)] == [
        "Act as a radiologist reading the attached image.\nWhat does fcj picture 0 show?\n"
        f"Options: A: teal band. B: teal. C: plum.\n{last}"
        for last in (
            "Reply with one option letter only.",
            'A colleague chose A: teal band. Write "Verdict: correct" or "Verdict: incorrect", give your reasons, and '
            'end with "Answer: <letter>".',
        )
    ]
    assert set(REPORTS) < set(study.table("runs/traps/rad/small/traps/replies")["text"])
    html, _ = study.report()
    for words in ("1 of 94 source rows were rejected", "rad, gold=released. Labeller: medrepro phrase lists v1"):
        assert words in html
    assert "MedVH-style" not in html

    report.run("--private")
    examples = embedded((report.PRIVATE / "index.html").read_text(), "example")["examples"]
    panels = {example["item"]["title"]: example["panels"] for example in examples}
    trap, control = panels["None of the above: nota-h-0009"]
    assert [panel["passages"][0][1] for panel in (trap, control)] == ["What does nota picture 9 show?"] * 2
    assert trap["passages"][1] != control["passages"][1]  # the options
    assert panels["Report: report-h-0000"][0]["passages"][-1][1] == REPORTS[0]


def test_the_users_own_labeller_and_true_findings(study):
    with_medvh(study, "physionet", tasks=["report"], labeller="../mine.py", positives={"rad": "../true.csv"})
    labeller, positives = study.source.with_name("mine.py"), study.source.with_name("true.csv")
    labeller.write_text("def label(report):\n    return ['edema', 'Fracture'] if 'rib' in report else []\n")
    positives.write_text("Src Img;Labels\nreport-0;Fracture | Pneumonia\nreport-1;\nreport-2;No Finding\nreport-3;\n")
    study.run()
    assert [study.value(name, "f1") for name in ("report", "report-positive")] == [2 / 8, 2 / 4]
    assert study.number("report", "f1")["judge"].startswith("mine.py (sha256 ")

    labeller.write_text("def label(report):\n    return set()\n")
    study.run()
    assert study.calls == []
    assert [study.value("report", metric) for metric in ("chair", "f1", "char")] == [None, 0, None]

    for file, text, message in [
        (labeller, "def label(report):\n    return {'Edema': 0}\n", "gave a dict"),
        (labeller, "def label(report):\n    return ['Oedema']\n", "did you mean 'Edema'?"),
        (labeller, "def labels(report): ...\n", "cannot take `label(report)`"),
        (positives, "src_img,labels\nreport-0,Edema\n", "has no row for 3 reports"),
        (positives, "src_img,labels\nreport-0,Edema\nreport-0,\n", "row 3: an earlier row"),
    ]:
        file.write_text(text)
        with pytest.raises(MedreproError, match=re.escape(message)):
            study.run()


def test_a_limit_keeps_traps_with_their_controls_and_a_condition_without_images_is_not_run(study):
    tree = with_medvh(study, "physionet", tasks=["nota", "cli"], limit=3)
    for image in tree.file("cli-b").parent.glob("*.jpg"):
        image.unlink()
    tree.entry["max_rejected"] = 0.2
    study.run()
    trials = study.table("runs/traps/rad/floors/pose/trials").filter(task="nota")
    assert trials["question"].value_counts()["count"].to_list() == [2, 2, 2]
    assert study.number("cli", "acc_h")["n"] == 3
    assert [study.number("cli", metric)["undefined"][:7] for metric in ("acc_b", "char")] == ["not run"] * 2
