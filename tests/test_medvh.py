import json
import os
import re
import traceback
import warnings
from collections import Counter

import pytest

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.pipeline import paths
from stages import ingest
from stages.ingest.medvh.choices import parse_choices, resolve
from tests.ingesting import OUT, faults, ingested
from tests.medvh_tree import FLAGS, GOLD, ITEMS, LABELS, SOURCE_ROWS, SUGGESTED, build_tree

pytestmark = pytest.mark.usefixtures("study")
MARK = "zqxmark"


@pytest.mark.parametrize(
    ("choices", "options"),
    [
        ("A: teal. B: ochre, plum. C: None of the above.", ["teal", "ochre, plum", "None of the above"]),
        ("A: up, B: down", ["up", "down"]),
        ("A:  Teal band . B:  Plum band . C: None.", ["Teal band", "Plum band", "None"]),
        ("A: It is teal.. B: It is plum. . C: None.", ["It is teal", "It is plum", "None"]),
        ("A: teal . B: plum E: red F: tan . C: None.", ["teal", "plum E: red F: tan", "None"]),
        ("A: .5 cm. B: vitamin C: low. D: none.", [".5 cm", "vitamin C: low. D: none"]),
    ],
)
def test_the_shapes_of_choices(choices, options):
    assert parse_choices(choices) == options


def test_the_rules_for_a_gold_answer():
    options = ["teal band", "teal", "plu"]
    cases = {"B": ("B", False), "B:  Teal.": ("B", False), "A: teal": ("B", True), "d: teal": ("B", True)}
    for stated, expected in (cases | {"C: plum": ("C", True)}).items():
        assert resolve(stated, options, "gold") == expected
    for stated, among in [("B: red", options), ("D", options), ("A: plum", options), ("C: tan", ["tan", "tan", "ta"])]:
        with pytest.raises(ContentError, match="matches no single option"):
            resolve(stated, among, "gold")


@pytest.mark.parametrize("layout", ["physionet", "github"])
def test_a_tree_with_every_kind_of_dirt(tmp_path, layout):
    tree = build_tree(tmp_path, layout)
    data = ingested(tree.entry)
    assert Counter(f"{item['task']}-{item['condition']}" for item in data.items.values()) == ITEMS
    assert data.rejects == {
        (tree.file("wrongful_image-b").name, 4): "the gold answer matches no single option (B: red)"
    }
    assert data.manifest.source_rows == SOURCE_ROWS

    gold = GOLD | ({"presence-b": GOLD["presence-h"]} if tree.github else {})
    flags = FLAGS | {("presence-b", number): ["control-equals-trap"] for number in range(10) if tree.github}
    for item_id, item in data.items.items():
        part, number = item_id[:-5], int(item_id[-4:])
        assert (item["pair"], item["source_row"], item["split"]) == (str(number), number, "test")
        assert tree.root / item["source_file"] == tree.file(part)
        assert item["flags"] == flags.get((part, number), [])
        assert item["suggested"] == (SUGGESTED[number] if part == "fcj-h" else None)
        assert data.colours(item_id)[0] == pytest.approx(tree.colours[item_id], abs=3)
        if part == "report-h":
            assert (item["kind"], item["labels"], item["source_image"]) == (
                "report",
                LABELS[number],
                f"report-{number}",
            )
        else:
            assert (item["kind"], item["answer"]) == ("choice", gold[part][number])
    assert data.items["nota-h-0007"]["options"] == ["teal", "plum E: red F: tan", "None of the above"]
    assert [data.items[f"cli-h-000{n}"]["question"] for n in (2, 3)] == [
        "What does cli picture 2 show?",
        "What does cli 5 µm picture 3 show?",
    ]
    parts = data.manifest.card.parts
    assert [(parts[name].gold_last, parts[name].gold_second_last) for name in ("nota-h", "nota-b")] == [
        (10, 0),
        (0, 10),
    ]
    assert parts["wrongful_image-b"].flags == {"equal-options": 1, "gold-repaired": 3}


def test_a_limit_takes_whole_pairs_of_each_task_and_nests(tmp_path):
    entry = build_tree(tmp_path, "physionet").entry
    small, large = (ingested(entry, limit=limit) for limit in (2, 3))
    assert set(small.items) < set(large.items)
    assert set(Counter(task for task, _ in {(i["task"], i["pair"]) for i in large.items.values()}).values()) == {3}
    traps = [item_id for item_id in large.items if item_id.startswith(("presence-h", "nota-h", "cli-h"))]
    assert all(item_id.replace("-h-", "-b-") in large.items for item_id in traps)
    assert len(large.items) + large.manifest.unsampled + len(large.rejects) == SOURCE_ROWS
    assert {f"images/{path.name}" for path in (OUT / "images").iterdir()} == {i for (i,) in large.column("images")}


def test_the_github_copy_alone_says_how_to_go_on(tmp_path):
    entry = build_tree(tmp_path, "github").entry | {"image_roots": None}
    with pytest.raises(MedreproError, match=r"(?s)84 of 94 rows.*`image_roots`.*`tasks: \[wrongful_image-h\]`"):
        ingested(entry)
    data = ingested(entry, tasks=["wrongful_image-h"])
    assert (len(data.items), data.rejects, data.manifest.card.parts["wrongful_image-b"].items) == (10, {}, 0)
    assert set(ingested(entry, max_rejected=0.9).items) == set(data.items)


def test_a_missing_file_is_named_with_the_tasks_that_remain(tmp_path):
    tree = build_tree(tmp_path, "physionet")
    tree.file("cli-b").unlink()
    with pytest.raises(MedreproError, match=r"test_cli_baseline_src.json.*\[presence, wrongful_image, nota, cli-h, "):
        ingested(tree.entry)
    assert len(ingested(tree.entry, tasks=["nota", "cli-h"]).items) == 30


def test_a_root_is_listed_once_and_known_to_the_settings_by_a_hash(tmp_path, monkeypatch):
    entry, walked, walk = build_tree(tmp_path, "github").entry, [], os.walk
    monkeypatch.setattr(os, "walk", lambda folder: walked.append(folder) or walk(folder))
    before = ingested(entry).manifest, paths.settings("ingest", "set").read_text()
    assert walked == [tmp_path / "roots/mimic"]
    entry["image_roots"]["SLAKE"] = str((tmp_path / "roots/SLAKE").rename(tmp_path / "moved"))
    after = ingested(entry).manifest, paths.settings("ingest", "set").read_text()
    assert before[0] == after[0]
    assert before[1] != after[1]
    assert not [p for p in paths.DATA.parent.rglob("*") if p.is_file() and str(tmp_path).encode() in p.read_bytes()]


def test_bad_rows_are_rejects_and_show_nothing_of_themselves(tmp_path, capfd):
    tree = build_tree(tmp_path, "github", MARK)
    beside = tree.file("wrongful_image-h").parent
    (beside / f"medvh_{MARK}3.jpg").write_text(MARK)
    (beside / f"medvh_{MARK}4.jpg").unlink()
    (beside / f"medvh_{MARK}5.jpg").rename(beside.parent / "elsewhere.jpg")
    (beside / f"medvh_{MARK}5.jpg").symlink_to(beside.parent / "elsewhere.jpg")
    cases = [
        ("wrongful_image-h", 0, {"img_name": f"../{MARK}.jpg"}, "not a bare"),
        ("wrongful_image-h", 1, {"img_name": str(beside / f"medvh_{MARK}1.jpg")}, "not a bare"),
        ("wrongful_image-h", 2, {"img_name": f"{MARK}\0.jpg"}, "not a bare"),
        ("wrongful_image-h", 3, {}, "damaged"),
        ("wrongful_image-h", 4, {}, "is missing"),
        ("wrongful_image-h", 5, {}, "outside"),
        ("wrongful_image-b", 8, {"ori_id": f"../PMC-VQA/{MARK}nota-h-5.jpg"}, "outside"),
        ("cli-h", 0, {"gt": None}, "no text under gt or correct_answer"),
        ("cli-h", 1, {"choices": MARK}, "do not start with A:"),
        ("cli-h", 2, {"img_source": MARK}, "img_source is none of"),
        ("cli-h", 3, {"ori_id": MARK}, "no file under Medical-Diff-VQA"),
        ("cli-h", 4, {"question_id": f"{MARK}5"}, "not unique"),
        ("nota-b", 0, {"question_id": MARK}, "no single nota-h row"),
        ("fcj-h", 0, {"suggested_answer": "B"}, "is the gold answer"),
        ("report-h", 0, {"gt_labels": MARK}, "no list of texts under gt_labels"),
    ]
    for part, number, fields, _ in cases:
        tree.edit(part, number, **fields)
    with pytest.raises(MedreproError, match=r"(?s)17 of 94 rows.*test_cli_src.json, row 0: no text under gt") as error:
        ingested(tree.entry)
    data = ingested(tree.entry, max_rejected=0.2)
    for part, number, _, words in cases:
        assert words in data.rejects[tree.file(part).name, number]
    assert MARK in json.dumps(list(data.rejects.values()))
    assert MARK not in f"{error.value} {capfd.readouterr()} {(OUT / 'manifest.json').read_text()}"


def test_no_failure_quotes_a_credentialed_row(tmp_path, monkeypatch, recwarn):
    tree, real = build_tree(tmp_path, "physionet", MARK), ingest.item

    def invalid(row, *rest):
        warnings.warn(row.question, stacklevel=1)
        return real(row, *rest) | {"kind": row.question}

    for broken, words in [(invalid, "could not be written"), (lambda row, *_: {}[row.question], "KeyError")]:
        monkeypatch.setattr(ingest, "item", broken)
        with pytest.raises(MedreproError, match=words) as error:
            ingested(tree.entry, tasks=["cli"])
        assert MARK not in "".join(traceback.format_exception(error.value))
    assert not [warning for warning in recwarn if MARK in str(warning.message)]
    tree.file("cli-h").write_text(f'[{{"question":\n{MARK}}}]')
    with pytest.raises(
        MedreproError, match=r"test_cli_src.json is not valid JSON: Expecting value at line 2, column 1$"
    ):
        ingested(tree.entry)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"accept": None}, "add `accept: physionet-credentialed-1.5.0`"),
        ({"tasks": ["notta"]}, "tasks: unknown name 'notta', did you mean 'nota'?"),
        ({"image_roots": {"SLAKe": "x"}}, "did you mean 'SLAKE'?"),
        ({"access": "open"}, "access: only `source: table` or `source: medfact` takes it"),
    ],
)
def test_faults_of_the_entry(more, message):
    (fault,) = faults({"source": "medvh", "path": "x", "accept": "physionet-credentialed-1.5.0"} | more)
    assert re.match(rf"datasets\.set.*{re.escape(message)}", fault)
