import csv

import pytest

from medrepro.errors import MedreproError
from medrepro.files.sheets import read_sheet
from tests.scripted import judge, number_of, trace

HEADER = "item_id,stage,label\n"


def label(study, text):
    (study.folder / "labels.csv").write_text(text)
    study.stagewise["labels"] = {"rad": {"small": "labels.csv"}}
    study.run()


def test_the_blank_sheet_is_blind_inert_and_good_only_for_the_text_it_showed(study, monkeypatch):
    def script(call):
        if call.request.role == "judge":
            return judge(call.request)
        wrong = call.request.role == "baseline" and number_of(call.request) > 6
        return trace("=1+1" if wrong else "yes", visual=f"findings under seed {call.seed}")

    study.script = script
    study.run()
    with (study.folder / "artifacts/runs/stagewise/rad/small/judge/label-sheet.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 40
    assert {row["label"] for row in rows} == {""}
    assert {row["candidate"] for row in rows if row["stage"] == "answer"} == {"yes", "'=1+1"}

    def ours(row):
        return {"answer": int(row["item_id"] <= "qid-0005"), "visual": 0}.get(row["stage"], "")

    filled = "item_id,stage,label,text_id\n" + "".join(
        f"{r['item_id']},{r['stage']},{ours(r)},{r['text_id']}\n" for r in rows
    )
    label(study, filled)
    assert not study.calls
    assert study.value("baseline", "kappa_acc") == pytest.approx((0.9 - 0.5) / (1 - 0.5))
    assert study.number("rep-k", "kappa_h_v")["undefined"] == "both raters gave every item the same label"

    study.params["seed"] = 1
    with pytest.raises(MedreproError, match="row 2: this label is of a text that the study would no longer have"):
        study.run()
    assert not study.calls
    monkeypatch.setattr("stages.stagewise.labels.stale_labels", lambda *_: [])  # the stage checks too
    with pytest.raises(MedreproError, match="row 3: the text of qid-0001 has changed"):
        study.run()


def test_an_answer_that_is_wrong_by_its_form_alone_is_not_held_against_the_judge(study):
    def script(call):
        role, item = call.request.role, number_of(call.request)
        if role != "baseline":
            return judge(call.request) if role == "judge" else trace()
        return trace("yes", knowledge=None) if item <= 3 else trace("yes" if item <= 7 else "no")

    study.script = script
    label(study, HEADER + "".join(f"qid-{item:04},answer,{int(item <= 7)}\n" for item in range(1, 11)))
    kappa = study.number("baseline", "kappa_acc")
    assert (kappa["value"], kappa["n"]) == (1, 7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "qid-0001,visual,2", "row 2: the label must be 1, 0 or empty"),
        (HEADER + "qid-0001,visuel,1", "row 2: unknown stage 'visuel', did you mean 'visual'"),
        (HEADER + "qid-0099,visual,1", "row 2: 'qid-0099' is not among"),
        (HEADER + "qid-0001,visual,1\nqid-0001,Visual,0", "row 3: the visual stage of qid-0001 is labelled twice"),
        (HEADER + "qid-0001,visual,", "holds no labels"),
        ("item,verdict\n1,1", "has no header row with the columns item_id, stage, label"),
    ],
)
def test_bad_labels_are_named(study, text, message):
    with pytest.raises(MedreproError, match=f"labels.csv,? {message}"):
        label(study, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_sheet_as_spreadsheets_save_it(tmp_path, encoding, delimiter):
    text = "Labels, round 1\r\n\r\nItem ID| Stage |LABEL|note\r\n"
    text += '007|visual|1|"déjà vu;\r\nsure, yes"\r\n|||\r\nNone|answer\r\n'
    (tmp_path / "sheet.csv").write_bytes(text.replace("|", delimiter).encode(encoding))
    rows = read_sheet(tmp_path / "sheet.csv", ["item_id", "label"])
    assert {at: (row["item_id"], row["stage"], row["label"]) for at, row in rows.items()} == {
        4: ("007", "visual", "1"),
        6: ("None", "answer", ""),
    }


def test_an_unclosed_quote_does_not_swallow_the_rows_below_it(tmp_path):
    (tmp_path / "sheet.csv").write_text('item_id,label,note\na,1,"unsure\nb,0,\n')
    with pytest.raises(MedreproError, match="row 2"):
        read_sheet(tmp_path / "sheet.csv", ["item_id", "label"])
