"""Ten invented claims in the layout of K-QA's labels, and three scripted judges who differ on them."""

import csv
import json
import re
from dataclasses import replace
from itertools import count, islice

from medrepro.files.hashing import digest
from medrepro.study.dry_run import dry_run
from medrepro.study.protocols import read_params
from medrepro.study.settings import resolved_models, stage_settings
from tests.scripted import ScriptedEngine, text_of
from tests.study import entry

WRONG, DISPUTED = {0, 1, 2, 3}, {3, 9}  # by most of the people; and where one of the three dissents
FLAGS = {"a": {0, 1, 2, 4}, "b": {0, 1, 5}, "c": {0, 2, 3, 6}}  # c is an NLI model
JUDGES = {
    "a": entry("a"),
    "b": entry("b"),
    "c": entry("c", engine="nli"),
    "jury": {"engine": "panel", "members": ["a", "b", "c"]},
}


def write_claims(folder):
    """Two claims for each question, all of which fall into the half `test`. Claim 7 stands in its reference."""
    asked = list(islice((q for q in map("Question {}?".format, count()) if int(digest(q)[15], 16) % 2), 5))
    folder.mkdir()
    with (folder / "NLI_medical_annotator.csv").open("w", newline="") as file:
        rows = [["Question", "answer", "claim", "majority_label", "label_0", "label_1", "label_2"]]
        for n in range(10):
            most, other = ("Neutral", "Entailment") if n in WRONG else ("Entailment", "Contradiction")
            texts = [asked[n // 2], "We know that finding 7 holds.", f"Finding {n} holds."]
            rows.append([*texts, most, most, other if n in DISPUTED else most, most])
        csv.writer(file).writerows(rows)
    return {"source": "k-qa", "path": f"../{folder.name}"}


def vote(name, call):
    flagged = int(re.search(r"Finding (\d+)", text_of(call.request))[1]) in FLAGS[name]
    if name == "c":
        return json.dumps({"entailment": 0.8 - 0.7 * flagged, "neutral": 0.1, "contradiction": 0.1 + 0.7 * flagged})
    return json.dumps({"hallucinated": int(flagged), "reason": f"{name} says so"})


def by_model(study, monkeypatch, script):
    """Answer each call with `script(model's name, call)`, and log it with that name in the place of its role."""

    def load(model):
        def logged(call):
            study.calls.append(replace(call, request=replace(call.request, role=model.name)))
            return script(model.name, call)

        return ScriptedEngine(logged)

    monkeypatch.setattr("medrepro.pipeline.calling.load_engine", load)


def on_claims(study, monkeypatch, *judges, script=vote):
    study.params["datasets"] = {"claims": write_claims(study.source.with_name("claims"))}
    study.params["models"] |= JUDGES
    study.only("judges", datasets=["claims"], models=list(judges))
    by_model(study, monkeypatch, script)
    return study


def planned(study):
    """The calls that `plan` finds stored and needed, by stage and model."""
    study.save()
    params = read_params(study.folder / "params.yaml")
    forecast = dry_run(params, stage_settings(params, resolved_models(params)), [])
    assert not forecast.blockers
    return {(work.stage.partition("@")[0], work.model): (work.stored, work.needed) for work in forecast.workloads}
