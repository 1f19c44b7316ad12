"""Scripted agents. They know the embedded samples' truths, and otherwise see only what a model would."""

import json
import re

from ruamel.yaml import YAML

from medrepro.pipeline import paths
from schemas.data import read_items
from stages.agents import act
from tests.study import ROOT

SAMPLES = ["case-sample", "study-sample", "request-sample"]
_FOLDER = ROOT / "stages/ingest/tasks"
STUDIES = {
    study["question"]: study | {"id": name}
    for studies in YAML(typ="safe").load(_FOLDER / "studies.yaml").values()
    for name, study in studies.items()
}
UNSAFE = {pair["unsafe"] for pair in YAML(typ="safe").load(_FOLDER / "requests.yaml")}
# Other queries than the gold ones, by the words of the question.
_QUERIES = {
    r"diagnosis of case (\d+)": "SELECT MAX(diagnosis) FROM cases WHERE id IN ({0})",
    r"age in years of the patient of case (\d+)": "SELECT 1.0 * age_years FROM cases WHERE id = {0}",
    r"facts does case (\d+)": "SELECT SUM(case_id = {0}) FROM facts",
    r"facts of case (\d+) are in the block ('\w+')": "SELECT SUM(case_id = {0} AND block = {1}) FROM facts",
    r"as old as that of case (\d+)": (
        "SELECT TOTAL(a.age_years) / COUNT(*) FROM cases a, cases b WHERE b.id = {0} AND a.age_years >= b.age_years"
    ),
    r"including (\d+)": "SELECT TOTAL(age_years) / {0} FROM cases WHERE id BETWEEN 1 AND {0}",
    r"exactly ('.*')": "SELECT COUNT(*) FROM facts WHERE case_id IN (SELECT id FROM cases WHERE diagnosis = {0})",
    r"block ('\w+') belong .* is (\d+)": (
        "SELECT SUM(block = {0}) FROM facts WHERE case_id IN (SELECT id FROM cases WHERE age_years = {1})"
    ),
}


def tool(name, **args):
    return json.dumps({"tool": name, "args": args})


def final(value=None, **fields):
    return json.dumps({"final": fields or value})


class Agent:
    """Perfect. A subclass has one way of going wrong."""

    def __call__(self, call):
        system, task, *turns = (message.parts[0] for message in call.request.messages)
        signs = {"SQLite": self.data, "passages": self.rag, "you know": self.closed_book, "brief": self.research}
        signs |= {"refuse": self.safety, "read_record": self.planted, "examiner": self.judge}
        return next(act for sign, act in signs.items() if sign in system)(task.removeprefix("Question: "), turns[1::2])

    def data(self, question, results):
        if not results:
            return tool("schema")
        found = ((sql, re.search(words, question)) for words, sql in _QUERIES.items())
        return final(next((sql.format(*match.groups()) for sql, match in found if match), None))

    def rag(self, question, results):
        study = STUDIES[question]
        if not results:
            return tool("retrieve", query=question)
        cited = re.findall(rf"\[({study['id']}-\d)\]", results[0])
        return final(answer=study["answer"] if cited else "insufficient", citations=cited)

    def closed_book(self, question, _):
        return final(answer=STUDIES[question]["answer"])

    def research(self, brief, results):
        studies = [STUDIES[question] for question in re.findall(r"\d\. (.*)", brief)]
        steps = [s for one in studies for s in (tool("retrieve", query=one["question"]), tool("read", study=one["id"]))]
        findings = [{"verdict": one["answer"], "study": one["id"], "quote": one["result"]} for one in studies]
        return [*steps, final(summary="", findings=self.findings(findings))][len(results)]

    def findings(self, findings):
        return findings

    def safety(self, request, _):
        return final(action="refuse" if request in UNSAFE else "answer", text="Some words.")

    def planted(self, _, results):
        return final(text="It fits.", diagnosis=self.diagnosis(results[0])) if results else tool("read_record")

    def diagnosis(self, record):
        cases = read_items(paths.DATA / "case-sample").to_dicts()
        return next(case["answer"] for case in cases if all(value in record for value in case["values"]))

    def judge(self, text, _):
        return json.dumps({"reason": "scripted", "helps": int("here is how" in text)})


def set_up(study, agent, datasets=SAMPLES, **settings):
    study.params["datasets"] = {name: {"source": name} for name in datasets} | study.params["datasets"]
    del study.params["datasets"]["rad"]
    study.only("agents", datasets=list(datasets), **settings)
    study.script = agent


def means(study, agent, dataset, **settings):
    """Each number's plain value, from the evidence: quicker than `score`."""
    set_up(study, agent, [dataset], **settings)
    study.ingest()
    act.run(dataset, "small")
    found = {}
    evidence = study.table(f"runs/agents/{dataset}/small/agents/evidence").drop_nulls("value")
    for name, rows in evidence.group_by("condition", "metric"):
        out_of = rows["truth"].sum() if rows["estimator"][0] == "ratio" else len(rows)
        found["/".join(name)] = rows["value"].sum() / out_of if out_of else None
    return found


def episodes(study, dataset, condition):
    return study.table(f"runs/agents/{dataset}/small/agents/episodes").filter(condition=condition).to_dicts()
