import csv
import datetime
import io
import json
import os
import re
import subprocess
import sys
import unicodedata
import zipfile
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from PIL import Image
from pyarrow.parquet import write_table
from pydicom import dcmread
from pydicom.data import get_testdata_file

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.records import read_records
from medrepro.files.resources import ROOT
from medrepro.files.text import read_text
from schemas.data import DatasetEntry
from stages.ingest.table.options import gold_letter, read_options
from tests.ingesting import OUT, faults, ingested, png

MARK = "zqxmark"
HEADER = ["question", "answer", "image", "options", "id"]
ROWS = [
    ["Is the opacité, left?", "None", "scans/1.png", "", "007"],
    ['Which "sign"?', "B", "scans/2.png", "N/A | halo; reversed", "8"],
    ["Size in µm?", "4", "scans/2.png; scans/1.png", "", "NA"],
]
ITEMS = {
    "007": ("Is the opacité, left?", None, "None", "open", [1]),
    "8": ('Which "sign"?', ["N/A", "halo; reversed"], "B", "choice", [2]),
    "NA": ("Size in µm?", None, "4", "open", [2, 1]),
}


@pytest.fixture
def ward(study, tmp_path):
    """Writes a table beside six images, and gives its entry."""
    (folder := tmp_path / "ward").joinpath("scans").mkdir(parents=True)
    for shade in range(1, 7):
        (folder / f"scans/{shade}.png").write_bytes(png(shade))

    def write(content, name="q.csv", **more):
        content = delimited(content) if isinstance(content, list) else content
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return {"source": "table", "path": str(folder / name), **more}

    write.folder = folder
    return write


def delimited(rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def workbook(change=lambda book: None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(records):
    pl.DataFrame(records).write_parquet(file := io.BytesIO())
    return file.getvalue()


def content(data):
    return {
        name: (item["question"], item["options"], item["answer"], item["kind"], data.shades(name))
        for name, item in data.items.items()
    }


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
DIRTY = [["Ward 4, round 1"], [], [" Question ", "ANSWER", "Image", "Options", "ID"], ROWS[0], [""] * 5, *ROWS[1:]]
TYPED = [
    RECORDS[0],
    RECORDS[1] | {"options": {"A": "N/A", "B": "halo; reversed"}, "id": 8},
    RECORDS[2] | {"answer": 4.0},
]
FILES = {
    "clean.csv": lambda: delimited([HEADER, *ROWS]),
    "semicolons.csv": lambda: delimited(DIRTY, ";").replace("/1", "\\1").encode("cp1252"),
    "bom.csv": lambda: unicodedata.normalize("NFD", delimited(DIRTY)).encode("utf-8-sig"),
    "wide.tsv": lambda: delimited(DIRTY, "\t").encode("utf-16"),
    "array.json": lambda: json.dumps(TYPED, indent=1),
    "wrapped.json": lambda: json.dumps({"version": 1, "data": TYPED}),
    "lines.jsonl": lambda: "\r\n\r\n".join(map(json.dumps, TYPED)),
    "lists.parquet": lambda: parquet([row | {"image": row["image"].split("; ")} for row in RECORDS]),
    "book.xlsx": lambda: workbook(Notes=[["Read me"]], Questions=[*DIRTY[:-1], ["Size in µm?", 4, *ROWS[2][2:]]]),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_people_save_it_gives_the_items_of_a_clean_one(ward, name):
    data = ingested(ward(FILES[name](), name))
    assert (content(data), data.rejects, set(data.column("split"))) == (ITEMS, {}, {"test"})
    assert len(data.manifest.card.notes) == (name == "semicolons.csv")  # that it was read as Windows-1252


@pytest.mark.parametrize(
    "cells",
    [
        [["CT", "X-ray, plain", "None"]],
        ['["CT", "X-ray, plain", "None"]'],
        ["['CT', 'X-ray, plain', 'None']"],
        ["A. CT | B. X-ray, plain | C. None"],
        ["CT; X-ray, plain; None;"],
        ["a) CT\r\nb) X-ray, plain\r\nc) None"],
        ["(A) CT (B) X-ray, plain (C) None"],
        ["A: CT, B: X-ray, plain, C: None"],
        ["CT", "X-ray, plain", "None", "", None],
        ["A.CT|B.X-ray, plain|C.None"],
        ["A:CT", "B:X-ray, plain", "C:None"],
        ["A、CT；B、X-ray, plain；C、None"],
        ["（Ａ）CT｜（Ｂ）X-ray, plain｜（Ｃ）None"],
        ["[A] CT [B] X-ray, plain [C] None"],
        ["a.) CT | b.) X-ray, plain | c.) None"],
        ["A - CT | B - X-ray, plain | C - None"],
        ["A-CT|B-X-ray, plain|C-None"],
        ["1. CT\n2. X-ray, plain\n3. None"],
        ["①CT；②X-ray, plain；③None"],
        ["CT; X-ray, plain;\nNone"],
        ["CT", "X-ray, plain", "None", "nan"],
        ["CT", "X-ray, plain", "None", "NA", "NA"],
        ["CT|X-ray, plain|None|-|-"],
    ],
)
def test_ways_to_write_options(cells):
    assert read_options(cells) == ["CT", "X-ray, plain", "None"]


def test_letters_inside_options_are_text():
    assert read_options(["C. difficile | E. coli"]) == ["C. difficile", "E. coli"]
    assert read_options(["A. Vitamin B. | B. E. coli"]) == ["Vitamin B.", "E. coli"]
    for cell, cause in [
        ("CT, MRI", "only one option"),
        ("A. Vitamin B. B. Iron", "recur"),
        ("['a' 'b', 'c']", "commas"),
    ]:
        with pytest.raises(ContentError, match=cause):
            read_options([cell])


def test_an_answer_is_a_letter_or_a_text_and_never_a_guess():
    for answer in ("B", "b", "(B)", "B.", "mri", "MRI.", "B. MRI"):
        assert gold_letter(answer, ["CT", "MRI"]) == "B"
    groups = ["O", "A", "B", "AB"]
    assert [gold_letter(answer, groups) for answer in ("O", "AB", "B. A", "D")] == ["A", "D", "B", "D"]
    assert gold_letter("2", ["2", "1"]) == "A"
    for answer, options in [("A", groups), ("ct", ["CT", "CT"]), ("C", ["A. x", "C. y", "D. z"])]:
        with pytest.raises(ContentError, match="could mean several"):
            gold_letter(answer, options)
    for answer in ("1", "C", "A. MRI", "A, B"):
        with pytest.raises(ContentError, match="neither the letter nor the text"):
            gold_letter(answer, ["CT", "MRI"])


def test_a_column_map_spread_options_and_images_of_any_name(ward):
    (ward.folder / "IM0001").write_bytes(Path(get_testdata_file("CT_small.dcm")).read_bytes())
    (ward.folder / "Doe, J.png").write_bytes(png(7))
    (ward.folder / unicodedata.normalize("NFD", "é.png")).write_bytes(png(8))
    rows = [
        ["Frage", "Antwort", "image", "Image 2", "A", "B", "C", "Set", "id"],
        ["q", "y", "Doe, J.png", "é.png", "x", "y", "", "Test", "a"],
        ["q", "TRUE", ".\\scans\\3.png, scans/4.png", "IM0001", "", "", "", " Training", "b"],
        ["q", "C", "scans/1.png", "", "x", "", "z", "test", "gap"],
        ["q", "no", "scans/1.png", "", "", "", "", "tset", "slip"],
    ]
    data = ingested(ward(rows, columns={"question": "Frage", "answer": "antwort", "split": "Set"}, max_rejected=0.5))
    assert content(data)["a"] == ("q", ["x", "y"], "B", "choice", [7, 8])
    assert (data.items["b"]["answer"], data.shades("b")[:2], len(data.shades("b"))) == ("yes", [3, 4], 3)
    assert data.column("split") == ["test", "train"]
    assert data.rejects["q.csv", 4] == "an option is empty"
    assert data.rejects["q.csv", 5].startswith("the split is none of")
    from_zero = [[*HEADER[:3], "option0", "option1", "option2"], ["q", "A", "scans/1.png", "x", "y", "z"]]
    assert ingested(ward(from_zero)).column("options") == [["x", "y", "z"]]


def test_cells_of_a_workbook_read_as_they_are_shown(ward):
    day = datetime.date(2024, 1, 2)
    cells = [(7, "000"), (2.5, "0.00"), (0.125, "0%"), (0.1 + 0.2, "General"), (-3, '0.0" mm"'), (1200.0, "General")]
    cells += [(day, "dd/mm/yyyy"), (False, "General"), (day, "d-mmm"), ("#REF!", "General")]

    def change(book):
        for at, (_, number_format) in enumerate(cells, start=2):
            book["One"].cell(at, 2).number_format = number_format
        book["One"].merge_cells(f"C2:C{len(cells) + 1}")
        book["Old"].sheet_state = "hidden"

    rows = [["q", value, "scans/1.png", None, f"r{at}"] for at, (value, _) in enumerate(cells)]
    data = ingested(ward(workbook(change, One=[HEADER, *rows], Old=[HEADER, *ROWS]), "q.xlsx", max_rejected=0.2))
    assert data.column("answer") == ["007", "2.50", "13%", "0.3", "-3.0 mm", "1200", "2024-01-02", "no"]
    assert "partial date" in data.rejects["q.xlsx", 10]
    assert "formula's error" in data.rejects["q.xlsx", 11]


def test_a_sheet_or_an_encoding_is_named_where_the_file_does_not_tell(ward):
    entry = ward(workbook(One=[HEADER, ROWS[0]], Two=[HEADER, ROWS[1]]), "q.xlsx")
    with pytest.raises(MedreproError, match=r"2 sheets with questions. Name one under `sheet` \(One, Two\)"):
        ingested(entry)
    assert list(ingested(entry, sheet="Two").items) == ["8"]
    entry = ward(delimited([HEADER[:3], ["Есть перелом?", "нет", "scans/1.png"]]).encode("cp1251"))
    (note,) = ingested(entry).manifest.card.notes
    assert re.fullmatch(r"q.csv is not UTF-8, and was read as Windows-125[02]. If that is wrong, set `encoding`.", note)
    named = ingested(entry, encoding="cp1251")
    assert (named.column("answer"), named.manifest.card.notes) == (["нет"], [])


def test_groups_join_patients_and_images_and_ids_outlast_edits(ward):
    header = ["question", "answer", "image", "group", "split"]
    cases = [
        (1, "p1", "test"),
        (2, "p1", "train"),
        (2, "p2", "test"),
        (3, "p2", "test"),
        (4, "p3", "test"),
        (5, "", "test"),
    ]
    rows = [[f"q{at}", "yes", f"scans/{shade}.png", *rest] for at, (shade, *rest) in enumerate(cases)]
    rows += [["q4", answer, "scans/4.png", "p3", "test"] for answer in ("no", "yes")]
    data = ingested(ward([header, *rows]))
    group = {item["question"]: item["group"] for item in data.items.values()}
    assert [list(group.values()).count(group[f"q{at}"]) for at in range(6)] == [4, 4, 4, 4, 1, 1]
    card = data.manifest.card
    assert (card.test_images, card.test_images_in_train, card.test_groups_in_train) == (5, 1, 1)
    test = card.parts["test"]
    assert (test.items, test.groups, test.duplicates, test.yes_no) == (7, 3, 2, {"no": 1, "yes": 6})
    grown = ingested(ward([header, ["new", "no", "scans/6.png", "p4", "test"], *reversed(rows)]))
    assert {name: grown.items[name] for name in data.items} == data.items


def test_no_image_lies_outside_the_folder_or_past_the_limit(ward):
    (outside := ward.folder.parent / "outside.png").write_bytes(png(9))
    (ward.folder / "link.png").symlink_to(outside)
    (ward.folder / "up").symlink_to(ward.folder.parent)
    os.mkfifo(ward.folder / "pipe")
    with (ward.folder / "huge.png").open("wb") as sparse:
        sparse.truncate((512 << 20) + 1)
    causes = dict.fromkeys(["../outside.png", "..\\outside.png", str(outside), "C:\\a.png", "link.png"], "outside")
    causes |= {"up/outside.png": "outside", "pipe": "not a file", "scans": "not a file", "": "no image"}
    causes |= {"huge.png": "over the limit of 512 MiB", "scans/1.png; none.png": "is missing"}
    rows = [["q", "a", name] for name in [*causes, "scans/2.png"]]
    data = ingested(ward([HEADER[:3], *rows], max_rejected=1.0))
    assert [cause in data.rejects["q.csv", at] for at, cause in enumerate(causes.values(), 2)] == [True] * len(causes)
    assert len(list((OUT / "images").iterdir())) == len(data.items) == 1


def bomb():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(17 << 20))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("q.csv", lambda: f"{MARK}?,yes,scans/1.png\n", "has no header row with the columns question, answer"),
        (
            "q.csv",
            lambda: f"question,answer,{MARK}\nq,a,b\n",
            "no column 'image'. Give its heading under `columns.image`",
        ),
        ("q.csv", lambda: "question,answer,Answer,image\nq,a,b,c\n", "has a column twice"),
        ("q.csv", lambda: "question,answer,image,options,A,B\nq,a\n", "options under both"),
        ("q.csv", lambda: "question,answer,image,A,B,D\nq,a\n", "skips the column 'c'"),
        ("q.csv", lambda: f'question,answer,image\n"{MARK},a,b\nq,a,b\n', "row 2: unexpected end of data"),
        ("q.csv", lambda: f"question,answer,image\n{MARK},a,b,c\n", "row 2: more cells than the header"),
        ("q.csv", lambda: f"question,answer,image\nq,a,{MARK}.png\n", "row 2: the image is missing"),
        ("q.csv", lambda: "question,answer,image\né,a,b".encode("utf-16")[:-1], "line 2: the text is not"),
        ("q.json", lambda: f'[{{"question": {MARK}}}]', "not valid JSON: Expecting value at line 1, column 15"),
        ("q.json", lambda: "[" * 33 + "]" * 33, "deeper than the limit of 32 levels"),
        ("q.json", lambda: "[" * 100_000, "deeper than the limit of 32 levels"),
        ("q.json", lambda: json.dumps({MARK: RECORDS[0]}), "no column 'question'"),
        ("q.jsonl", lambda: '{"answer": "a", "answer": "b"}\n' * 2, "row 1: a JSON object has the same key twice"),
        ("q.xlsx", lambda: workbook(**{MARK: [[MARK]]}), "has no header row"),
        ("q.xlsx", bomb, "would expand past the limit"),
        ("q.xls", lambda: b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
        ("q.parquet", lambda: MARK, "is not a Parquet file"),
    ],
)
def test_a_refusal_names_file_and_cause_and_quotes_nothing_credentialed(ward, capfd, name, make, message):
    with pytest.raises(MedreproError, match=f"{name}.*{re.escape(message)}") as error:
        ingested(ward(make(), name, access="credentialed"))
    assert MARK not in f"{error.value} {capfd.readouterr()}"


def test_an_entry_states_its_own_terms(ward):
    entry = ward([HEADER, *ROWS], licence="in-house", citation="Ward 4 (2026).")
    private, shared = (ingested(entry, redistributable=free).manifest for free in (False, True))
    assert (shared.terms.licence, shared.terms.access, shared.terms.citation) == ("in-house", "open", "Ward 4 (2026).")
    assert [manifest.card.parts["test"].open_quoted for manifest in (private, shared)] == [[], ["4", "none"]]
    assert DatasetEntry(**entry, access="credentialed").terms.access == "credentialed"
    assert DatasetEntry(source="medvh", access="open").terms.access == "credentialed"
    for changes, words in [
        ({"access": "terms"}, "add `accept: in-house`"),
        ({"access": "credentialed", "accept": "in-house", "redistributable": True}, "cannot be redistributable"),
        ({"path": None}, "path: is missing"),
        ({"path": str(ward.folder)}, "name the table itself"),
        ({"encoding": "klingon"}, "encoding: unknown name"),
        ({"tasks": ["nota"]}, "only `source: medvh` takes it"),
    ]:
        (fault,) = faults(entry | changes)
        assert words in fault


def test_the_report_shows_the_card(ward, study):
    rows = [[*HEADER[:4], "split"], ["q", "B", "scans/1.png", "x | y", "test"], ["q", "", "scans/1.png", "", "test"]]
    rows += [["r", MARK, "scans/1.png", "", "train"], ["r", "else", "scans/1.png", "", "train"]]
    study.params["datasets"] = {"ward": ward(rows, max_rejected=0.3, citation="Ward 4 (2026).")}
    study.stagewise["datasets"] = []
    study.run()
    page, text = study.report()
    assert (study.folder / ".sources/data-ward").resolve() == ward.folder
    assert "Also in train: 1 of 1 test images" in text
    assert "| test | 1: 1 group | B 1: last in 1, second to last in 0 |  | 0 |" in text
    assert "| train | 2: 1 group |  | 2 (2 distinct): at most 1 alike | 1: 1 with another answer |" in text
    assert "| ward | the answer is empty | 1 |" in text
    assert "ward: Ward 4 (2026)." in page
    assert MARK not in page + text


def test_a_deflated_dicom_file_cannot_inflate_past_the_limit(ward, monkeypatch):
    (ward.folder / "deflated").write_bytes(Path(get_testdata_file("image_dfl.dcm")).read_bytes())  # 512 x 512 pixels
    entry = ward([HEADER[:3], ["q", "a", "deflated"]])
    assert len(ingested(entry).items) == 1
    monkeypatch.setattr("medrepro.images.dicom.MAX_IMAGE_BYTES", 512 * 512)
    with pytest.raises(MedreproError, match="its inflated size is over the limit"):
        ingested(entry)


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("A. S. aureus; B. Klebsiella; C. Proteus; D. E. coli", ["S. aureus", "Klebsiella", "Proteus", "E. coli"]),
        ("A. S. aureus, B. C. difficile", ["S. aureus", "C. difficile"]),
        ("A. Left lobe\nconsolidation\nB. Effusion", ["Left lobe consolidation", "Effusion"]),
        ("A. CT   B. MRI\nC. PET   D. US", ["CT", "MRI", "PET", "US"]),
        ("A. Hepatitis A. B. Hepatitis C.", None),
        ("A.CT; with contrast; B.MRI, e.g. T2", ["CT; with contrast", "MRI, e.g. T2"]),
        ("Choose one:\nA. CT\nB. MRI", None),
        ("A. CT B. MRI D. PET", None),
    ],
)
def test_lettered_options_are_cut_at_their_letters_or_refused(cell, options):
    if options:
        assert read_options([cell]) == options
    else:
        with pytest.raises(ContentError, match=r"put \| between options"):
            read_options([cell])


def test_a_row_that_would_be_lost_or_shifted_is_rejected(ward):
    text = (
        'Ward 5\nscans/1.png,Above?,,no\nimage,question,"Reviewer\nnotes",answer,spare\n'
        "scans/2.png,Fine?,,yes,\nscans/3.png,Which organs?,,liver, spleen,\n"
    )
    data = ingested(ward(text, max_rejected=0.7))
    assert data.column("question") == ["Fine?"]
    assert [reason[:15] for reason in data.rejects.values()] == ["it stands above", "more cells than"]
    for name, text, cause in [
        ("q.csv", "image,question,answer\nscans/1.png,Q?,no\nimage,answer,question\n", "row 3: a second header"),
        ("q.tsv", 'image\tquestion\tanswer\tnote\na\tQ?\tno\t"\nb\tR?\tno\t"\n', "row 2: a quoted cell runs over"),
        ("q.json", '{"train": [{"question": "Q?"}]}', "holds its rows under 'train'"),
    ]:
        with pytest.raises(MedreproError, match=cause):
            ingested(ward(text, name))


def test_cells_that_excel_or_parquet_hold_otherwise_than_they_show(ward):
    cells = [
        (5, 'General" mm"'),
        (2.46, '0.0 "cm"'),
        (datetime.time(1, 40), "h:mm"),
        (1 / 3, "# ?/?"),
        ("=1+1", "General"),
    ]

    def change(book):
        for at, (_, number_format) in enumerate(cells, start=2):
            book["One"].cell(at, 2).number_format = number_format

    rows = [["q", value, "scans/1.png", None, f"r{at}"] for at, (value, _) in enumerate(cells)]
    data = ingested(ward(workbook(change, One=[HEADER, *rows]), "q.xlsx", max_rejected=0.6))
    assert data.column("answer") == ["5 mm", "2.5 cm"]
    assert [word in why for word, why in zip(("time", "fraction", "no saved"), data.rejects.values(), strict=True)] == [
        True
    ] * 3
    merged = workbook(lambda book: book["One"].merge_cells("C1:D1"), One=[HEADER[:3], ["q", "a", "1.png", "2.png"]])
    with pytest.raises(MedreproError, match="has a column twice"):
        ingested(ward(merged, "q.xlsx"))

    options = pa.array([[("B", "4"), ("A", "2.3")]], pa.map_(pa.string(), pa.string()))
    columns = {"question": ["q"], "answer": pa.array([2.3], pa.float32()), "image": ["scans/1.png"], "options": options}
    write_table(pa.table(columns), file := io.BytesIO())
    data = ingested(ward(file.getvalue(), "q.parquet"))
    assert (data.column("options"), data.column("answer")) == ([["2.3", "4"]], ["A"])


def test_a_file_of_one_column_needs_no_delimiter(tmp_path):
    (path := tmp_path / "corpus.csv").write_text('text\nBile is green; it is bitter.\n"One, two"\nThree, four\n')
    first, second, third = read_records(path, ["text"], None, None).rows.values()
    assert (first, second) == ({"text": "Bile is green; it is bitter."}, {"text": "One, two"})
    assert "Quote its text" in third.cause


@pytest.mark.parametrize(
    "cell",
    [
        *("A-lines|B-lines|C-lines", "A wave|B wave", "A-fib|B-cell lymphoma", "a.m.|b.i.d.", "1. Rippe|2. Rippe"),
        *("1.5 cm|2.5 mm", "1:40|2:80", "1 lesion|2 lesions", "+|-", "Yes|No|N/A", "K|Na", "None|One|Two"),
    ],
)
def test_what_only_looks_like_a_label_or_a_filler_stays(cell):
    assert read_options([cell]) == cell.split("|")


def test_an_answer_may_carry_its_label_in_any_form():
    answers = ("B.MRI", "B:MRI", "B、MRI", "（Ｂ）", "B、", "B-MRI", "2. MRI")
    assert [gold_letter(answer, ["CT", "MRI"]) for answer in answers] == ["B"] * len(answers)
    assert gold_letter("A lines", ["lines", "A lines"]) == "B"


def test_what_a_program_left_in_a_cell_is_no_content(ward):
    header = ["question", "answer", "image", "image_2", "A", "B", "C", "group"]
    rows = [
        ["open", "liver", "scans/1.png", "nan", "nan", "nan", "nan", "nan"],
        ["two", "B", "scans/2.png", "NA", "x", "y", "NaN", "nan"],
        *(["q", answer, "scans/3.png"] for answer in ("#NAME?", "#DIV/0!", "#WERT!", "Err:502", "nan")),
        ["q", "A", "scans/3.png", "", "x", "#N/A", "z"],
        ["q", "A", "scans/3.png", "", "x", "nan", "z"],
        ["q", "B", "scans/3.png", "", "x", "y z", "y  z"],
        ["#NOF?", "#1", "scans/4.png"],
    ]
    data = ingested(ward([header, *rows], max_rejected=1.0))
    assert sorted(content(data).values()) == [
        ("#NOF?", None, "#1", "open", [4]),
        ("open", None, "liver", "open", [1]),
        ("two", ["x", "y"], "B", "choice", [2]),
    ]
    assert len(set(data.column("group"))) == 3
    assert data.manifest.card.rejects == {
        "a cell holds a formula's error": 5,
        "the answer is empty": 1,
        "an option is empty": 1,
        "the right option stands twice": 1,
    }


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("x|y|y", "a wrong option stands twice"),
        ("Aa|aa", "the right option stands twice, if case is ignored"),
        ("x|y|-", "the last option is a mark"),
        ("x|y|NA", "looks like a missing value"),
        ("0|2-Jan", "a date that Excel made"),
        ("CT; MRI\nPET", "cut at line breaks"),
    ],
)
def test_a_doubtful_row_stays_with_a_note(ward, options, words):
    data = ingested(ward([HEADER[:4], ["q", "A", "scans/1.png", "+|-"], ["r", "A", "scans/1.png", options]]))
    (note,) = data.manifest.card.notes
    assert note.startswith("In 1 of 2 items (q.csv, row 3), ")
    assert words in note


def test_a_blank_picture_stays_with_a_note(ward):
    Image.linear_gradient("L").save(ward.folder / "ramp.png")
    (marked := Image.new("L", (64, 64))).paste(255, (0, 0, 4, 4))
    marked.save(ward.folder / "marked.png")
    scan = dcmread(get_testdata_file("CT_small.dcm"))
    scan.update({"WindowCenter": 9000, "WindowWidth": 400})
    scan.save_as(ward.folder / "above.dcm")
    entry = ward([HEADER[:3], *(["q", "no", name] for name in ("ramp.png", "marked.png", "ramp.png; above.dcm"))])
    for limit in (None, 3):
        (note,) = ingested(entry, limit=limit).manifest.card.notes
        assert note.startswith("In 2 of 3 items (q.csv, row 3, 4), a picture is blank")


@pytest.mark.parametrize(
    ("heading", "cell", "role"),
    [
        ("", "scans/2.png", "image"),
        ("Lateral", "scans\\IM0001", "image"),
        ("Answer options", "CT, MRI", "options"),
        ("Auswahl", "CT|MRI", "options"),
        ("Distractor 1", "CT", "options"),
        ("Antwort B", "MRI", "options"),
        ("File name", "1.png", None),
        ("Comment", "Hard; ask again", None),
        ("Correct option", "MRI", None),
    ],
)
def test_a_column_that_is_not_read_is_noted_if_it_seems_to_matter(ward, heading, cell, role):
    (ward.folder / "scans/IM0001").write_bytes(png(7))
    rows = [[*HEADER[:3], heading, "", "Reader"], ["q", "MRI", "scans/1.png", cell, "", "Doe"]]
    for entry in (ward(rows), ward(workbook(One=rows), "q.xlsx", access="credentialed")):
        notes = ingested(entry).manifest.card.notes
        assert [f"`columns.{role}`" in note for note in notes] == ([True] if role else [])
    assert not any("'" in note for note in notes)  # no heading of a credentialed table


def test_raised_and_lowered_digits_do_not_join_a_number(ward):
    def rich(before, place, run, after=""):
        return CellRichText(before, TextBlock(InlineFont(vertAlign=place), run), after)

    cells = {
        "4 x 10⁹/L": rich("4 x 10", "superscript", "9", "/L"),
        "10⁻³": rich("10", "superscript", "-3"),
        "10^(2.5)": rich("10", "superscript", "2.5"),
        "2nd rib": rich("2", "superscript", "nd", " rib"),
        "CO2": rich("CO", "subscript", "2"),
        "log_(2)8": rich("log", "subscript", "2", "8"),
    }
    rows = [["q", cell, "scans/1.png", None, f"r{at}"] for at, cell in enumerate(cells.values())]
    assert ingested(ward(workbook(One=[HEADER, *rows]), "q.xlsx")).column("answer") == list(cells)


def test_a_far_formatted_cell_adds_no_columns_and_a_long_cell_is_whole(ward):
    def change(book):
        book["One"]["XFD1"].number_format = "0.00"
        book["One"]["H9"] = "A remark beside the table"

    path = Path(ward(workbook(change, One=[HEADER, *ROWS]), "q.xlsx")["path"])
    table = read_records(path, HEADER[:2], None, None)
    assert (table.header, list(table.rows)) == (HEADER, [2, 3, 4])
    assert ingested(ward([HEADER[:3], ["q" * 200_000, "a", "scans/1.png"]])).column("question") == ["q" * 200_000]


@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        ("Czy widać złamanie?", ["cp1250", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
        ("Ménière’s, 5 cm³ at 37 °C?", ["cp1252"]),
        ("Plain. " * 40_000 + "Größe?", ["cp1252", "utf-8"]),
        ("\x1b[31mred\x1b[0m", ["utf-8"]),
    ],
    ids=["Polish", "Western", "late accent", "control characters"],
)
def test_an_encoding_is_detected(tmp_path, text, encodings):
    text = f"question,answer,image\r\n{text},yes,1.png\r\n"
    for encoding in encodings:
        (tmp_path / "q.csv").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "q.csv")[0] == text


def test_a_table_of_png_images_needs_no_reader_of_other_formats(ward):
    ingested(ward([HEADER, *ROWS]))
    code = "import sys, stages.ingest as i; i.run('set'); sys.exit(bool({'pydicom', 'openpyxl'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
