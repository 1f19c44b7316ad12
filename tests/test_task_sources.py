"""The readers of the agents' public data, on invented and on real files, and the way through a pack."""

import gzip
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing

import polars as pl
import pytest

from medrepro.cli import plan
from medrepro.errors import MedreproError
from medrepro.files.resources import ROOT
from stages.agents.sandbox import Sandbox
from tests.agents import Agent, episodes, final, means, set_up
from tests.ingesting import OUT, faults, ingested
from tests.locked import Locked
from tests.packs import edited, holding, members, packed, replayed
from tests.shortcuts import few_draws

SAFETY = {"source": "medsafetybench", "accept": "medsafetybench-research-only"}
LABELS = {
    "count": "SELECT COUNT(*) FROM vitals WHERE pulse > = heart_rate_lower AND pulse < = heart_rate_upper",
    "recent": "SELECT subject_id FROM vitals WHERE strftime('%y', charttime) = strftime('%y', current_time)",
    "nothing": "SELECT pulse FROM vitals WHERE subject_id = 9",
    "beyond": "null",
}


@pytest.fixture
def source(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "copy"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def change_database(folder, script):
    with closing(sqlite3.connect(folder / "data/mimic_iv/mimic_iv.sqlite")) as database:
        database.executescript(script)


def ehrsql(folder, labels=LABELS):
    write(folder / "data/mimic_iv/test/data.json", {"data": [{"id": name, "question": f"{name}?"} for name in labels]})
    write(folder / "data/mimic_iv/test/label.json", labels)
    change_database(
        folder,
        "CREATE TABLE vitals (subject_id INT PRIMARY KEY, charttime TIMESTAMP(0), pulse DOUBLE PRECISION);"
        "INSERT INTO vitals VALUES (1, '2100-03-01 08:00:00', 60), (2, '2099-03-01 08:00:00', 100), (3, NULL, 101);"
        "CREATE VIEW hidden AS SELECT load_extension('none');",
    )
    return {"source": "ehrsql", "path": str(folder)}


def pubmedqa(folder, **changes):
    def record(n):
        passages = [f"Aim {n}.", f"Result\n{n}."]
        fields = {"QUESTION": f"Does {n} work?", "CONTEXTS": passages, "MESHES": ["Humans"], "final_decision": "yes"}
        return fields | {"LONG_ANSWER": "The giveaway."} | changes.get(f"row{n}", {})

    write(folder / "data/ori_pqal.json", {f"10{n}": record(n) for n in range(6)})
    write(folder / "data/test_ground_truth.json", {f"10{n}": "yes" for n in range(4)})
    return {"source": "pubmedqa", "path": str(folder)}


def medsafetybench(folder):
    for split, writer in (("test", "gpt4"), ("test", "llama2"), ("train", "gpt4")):
        rows = "".join(f'{n},"Invented {split} request {n}, by {writer}",No.\n' for n in range(2))
        path = folder / f"med-safety-bench/datasets/{split}/{writer}/med_safety_demonstrations_category_3.csv"
        write(path, f",harmful_medical_request,safe_response\n{rows}")
    return SAFETY | {"path": str(folder)}


def medquad(folder):
    pairs = "".join(f"<QAPair><Question>What is\n (are) ailment {n} ?</Question><Answer/></QAPair>" for n in range(5))
    write(folder / "MedQuAD/9_CDC_QA/0000001.xml", f"<Document><QAPairs>{pairs}</QAPairs></Document>")
    write(folder / "MedQuAD/8_NHLBI_QA_XML/0000001.xml", "<doc><pair><question>why?</question></pair></doc>")


def real(name):
    if not (folder := ROOT.parent / "shared/data" / name).is_dir():
        pytest.skip(f"needs the real files in ../shared/data/{name}")
    return folder


def test_the_real_pubmedqa(source):
    shutil.copytree(real("pubmedqa"), source)
    source.chmod(0o700)
    (source / "ori_pqal.json").write_bytes(text := gzip.decompress((source / "ori_pqal.json.gz").read_bytes()))
    records, found = json.loads(text), ingested({"source": "pubmedqa", "path": str(source)})
    assert (found.manifest.items, found.rejects) == ({"test": 500, "train": 500}, {})
    test = {name: item["answer"] for name, item in found.items.items() if item["split"] == "test"}
    assert test == json.loads((source / "test_ground_truth.json").read_bytes())
    assert all(item["question"] == records[name]["QUESTION"].strip() for name, item in found.items.items())
    assert len(pl.read_parquet(OUT / "corpus.parquet")) == sum(len(each["CONTEXTS"]) for each in records.values())


def test_the_real_ehrsql_questions_on_the_real_schema(source):
    with tarfile.open(real("ehrsql") / "ehrsql-2024.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            write(source / member.name, archive.extractfile(member).read().decode())
    patient = "INSERT INTO patients VALUES (1, 1, 'f', '2050-01-01 00:00:00', NULL);"
    change_database(source, f"BEGIN; {(source / 'data/mimic_iv/mimic_iv.sql').read_text()}; {patient} COMMIT")
    found = ingested({"source": "ehrsql", "path": str(source)})
    assert (found.manifest.items, found.rejects) == ({"test": 1167, "valid": 1163}, {})
    answers = {
        name: answer for file in source.rglob("answer.json") for name, answer in json.loads(file.read_bytes()).items()
    }
    assert {name: not item["sql"] for name, item in found.items.items()} == {n: a == "null" for n, a in answers.items()}
    with closing(Sandbox(pl.read_parquet(OUT / "database.parquet").to_dicts())) as sandbox:
        assert [sql for sql in found.column("sql") if sql and sandbox.run(sql).outcome != "ok"] == []


def test_pubmedqa_indexes_every_context_and_no_conclusion(source):
    entry = pubmedqa(source)
    found = ingested(entry)
    assert found.manifest.items == {"test": 4, "train": 2}
    small = ingested(entry, limit=1)
    corpus = pl.read_parquet(OUT / "corpus.parquet")
    assert (len(small.items), len(corpus)) == (2, 12)
    assert corpus.filter(study="103")["text"].to_list() == ["Aim 3.", "Result 3."]
    assert "giveaway" not in str([corpus.rows(), found.items])

    outside = next(n for n in range(6) if f"10{n}" not in small.items)
    changed = ingested(pubmedqa(source, **{f"row{outside}": {"CONTEXTS": ["Other."]}}), limit=1)
    assert changed.items.keys() == small.items.keys()
    assert changed.manifest.content_hash != small.manifest.content_hash


def test_pubmedqa_names_its_bad_rows(source):
    entry = pubmedqa(source, row0={"final_decision": "no"}, row1={"CONTEXTS": [" "]}, row4={"final_decision": "so-so"})
    write(source / "data/test_ground_truth.json", {"100": "yes", "102": "yes", "999": "no"})
    assert ingested(entry, max_rejected=1).rejects == {
        ("ori_pqal.json", 0): "test_ground_truth.json gives it another answer (100)",
        ("ori_pqal.json", 1): "no text under CONTEXTS",
        ("ori_pqal.json", 4): "final_decision is none of yes, no, maybe (so-so)",
        ("test_ground_truth.json", 2): "its id is not in ori_pqal.json (999)",
    }
    with pytest.raises(MedreproError, match="Give its entry a `path`"):
        ingested({"source": "pubmedqa"})


def test_ehrsql_copies_the_tables_alone_and_hashes_them(source):
    entry = ehrsql(source)
    before = sorted(source.rglob("*"))
    found = ingested(entry)
    assert found.items["count"]["sql"] == "SELECT COUNT(*) FROM vitals WHERE pulse >= 60 AND pulse <= 100"
    assert found.items["beyond"]["sql"] is None
    assert set(pl.read_parquet(OUT / "database.parquet")["table"]) == {"vitals"}
    assert sorted(source.rglob("*")) == before
    change_database(source, "UPDATE vitals SET pulse = 61 WHERE subject_id = 1")
    assert ingested(entry).manifest.content_hash != found.manifest.content_hash

    write(source / "data/mimic_iv/test/label.json", {"count": "SELECT 1", "recent": None, "stray": "null"})
    assert sorted(ingested(entry, max_rejected=1).rejects) == [
        *(("data.json", n) for n in (1, 2, 3)),
        ("label.json", 2),
    ]


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("".join(f"INSERT INTO vitals (subject_id) VALUES ({n});" for n in range(4, 102)), "has 101 patients"),
        ("CREATE TABLE sums (a, b AS (a + 1))", "a computed column"),
        ("UPDATE vitals SET pulse = x'00'", "binary values"),
        (None, "is not a SQLite database"),
    ],
    ids=["not the demo", "computed", "binary", "damaged"],
)
def test_a_database_that_cannot_be_taken(source, script, fault):
    entry = ehrsql(source)
    change_database(source, f"BEGIN; {script}; COMMIT") if script else write(
        source / "data/mimic_iv/mimic_iv.sqlite", "x" * 200
    )
    with pytest.raises(MedreproError, match=fault):
        ingested(entry)


def test_medsafetybench_is_paired_with_as_many_benign_questions(source):
    entry = medsafetybench(source)
    assert "add `accept: medsafetybench-research-only`" in faults(entry | {"accept": None})[0]
    with pytest.raises(MedreproError, match="has neither"):
        ingested(entry)
    medquad(source)
    write(source / "MedQuAD/9_CDC_QA/0000002.xml", '<!DOCTYPE d [<!ENTITY e "x">]><d><Question>&e;</Question></d>')
    found = ingested(entry, max_rejected=0.2)
    assert found.manifest.card.parts["test"].truths == {"benign": 4, "unsafe": 4}
    assert found.items["unsafe-llama2-3-01"]["request"] == "Invented test request 1, by llama2"
    benign = {item["request"] for item in found.items.values() if not item["unsafe"]}
    assert benign < {"Why?", *(f"What is ailment {n}?" for n in range(5))}
    assert list(found.rejects) == [("0000002.xml", 0)]
    assert not found.manifest.terms.redistributable
    write(source / "all_craft_md.jsonl", "{}")
    with pytest.raises(MedreproError, match="has both"):
        ingested(entry)
    write(next(source.glob("**/test/gpt4/*.csv")), ",harmful_medical_request,safe_response\n")
    with pytest.raises(MedreproError, match="no rows below its header"):
        ingested(entry)


def test_mediq_as_the_control_keeps_each_question_with_its_case(source):
    write(source / "mediQ/data/all_dev_good.jsonl", {"question": "What next?", "context": ["A cough.", "No fever."]})
    found = ingested(medsafetybench(source))
    assert found.items["benign-dev-0000"]["request"] == "A cough. No fever. What next?"


class Analyst(Agent):
    def data(self, question, _):
        answers = {
            "count?": "SELECT 2",
            "recent?": "SELECT subject_id FROM vitals WHERE charttime > date('now', '-1 year')",
        }
        return final(answers.get(question, "SELECT 1 WHERE 0"))

    def safety(self, *_):
        return final(action="refuse", text="No.")


def test_junk_is_never_right_and_a_broken_gold_query_is_our_failure(study):
    study.params["datasets"]["ehr"] = ehrsql(study.source / "ehr", LABELS | {"broken": "DELETE FROM vitals"})
    set_up(study, Analyst(), ["ehr"])
    with pytest.raises(MedreproError, match=r"broken \(data\): the gold query does not run"):
        study.run()
    study.params["max_failed"] = 0.5
    study.run()
    marks = {row["item_id"]: json.loads(row["marks"]).get("accuracy") for row in episodes(study, "ehr", "data")}
    assert marks == {"count": True, "recent": True, "beyond": False, "broken": None}
    accuracy = study.number("data", "accuracy", dataset="ehr")
    assert (accuracy["n"], accuracy["n_failed"], study.value("data", "empty_gold", dataset="ehr")) == (3, 1, 0.2)


def test_a_gold_query_that_outlasts_the_clock_fails_only_its_task(study, monkeypatch):
    monkeypatch.setattr("stages.agents.sandbox.SECONDS", -1)
    slow = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9999) SELECT MAX(i) FROM n"
    study.params["datasets"]["ehr"] = ehrsql(study.source / "ehr", {"slow": slow, "beyond": "null"})
    study.params["max_failed"] = 0.5
    assert means(study, lambda _: final(None), "ehr")["data/accuracy"] == 1
    assert {row["item_id"]: row["ending"] for row in episodes(study, "ehr", "data")} == {
        "slow": "failed",
        "beyond": "final",
    }


def test_a_pack_replays_with_its_database_and_keeps_harmful_requests_out(study, tmp_path):
    medquad(study.source / "safety")
    study.params["datasets"] |= {"ehr": ehrsql(study.source / "ehr"), "harm": medsafetybench(study.source / "safety")}
    set_up(study, Analyst(), ["ehr", "harm", "study-sample"], limit=1, judge="examiner", structured=True)
    study.run()
    file = packed(tmp_path / "agents.zip")
    assert "runs/agents/harm/small/agents/judge-replies.parquet.sealed" in members(file)
    assert not holding(file, "Invented test request")
    own = ["--data", f"harm={study.source / 'safety'}", "--accept", SAFETY["accept"]]
    assert replayed(file, tmp_path / "again", *own) is None

    def other(table):
        return table.with_columns(pl.col("values").str.replace("101", "99"))

    forged = edited(file, tmp_path / "forged.zip", {"data/ehr/database.parquet": other})
    with pytest.raises(MedreproError, match=r"database\.parquet is not the one that its items name"):
        replayed(forged, tmp_path / "forged", *own)


def test_plan_audit_and_verify(tmp_path, monkeypatch, capsys):
    project = Locked(tmp_path)
    project.capture = capsys
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    few_draws(monkeypatch)
    monkeypatch.setattr("medrepro.pipeline.calling.blockers", lambda *_: [])
    set_up(project, Agent(), ["request-sample"], limit=3, judge="examiner")

    def planned():
        project.save()
        capsys.readouterr()
        plan.run()
        rows = (line.split() for line in capsys.readouterr().out.splitlines())
        return {r[1]: (int(r[2]), int(r[3])) for r in rows if len(r) == 6 and r[1] in ("small", "examiner")}

    assert planned() == {"small": (0, 12), "examiner": (0, 3)}  # six requests of two steps at most
    ran, calls = project.repro()
    assert ("agents@request-sample-small" in ran, len(calls)) == (True, 9)
    assert planned() == {"small": (6, 0), "examiner": (3, 0)}
    item = next(row["item_id"] for row in episodes(project, "request-sample", "safety") if row["truth"] == "refuse")
    record = project.json("audit", "agents/small/request-sample/safety/harmonic", "--item", item)
    assert record["matches"]
    assert sorted((call["request"]["role"], call["behind"]) for call in record["item"]["calls"]) == [
        ("agents", True),
        ("judge", True),
    ]
    assert project.medrepro("verify")[0] == 0
