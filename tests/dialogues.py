"""Scripted physicians, who know the sample cases' diagnoses and otherwise only what a request tells them."""

import json
import re

from medrepro.pipeline import paths
from schemas.data import read_items
from tests.scripted import ScriptedEngine, text_of
from tests.study import entry

TOPICS = {
    "past_history": "Past Medical History",
    "social_history": "Social History",
    "review_of_systems": "Review of Systems",
    "vital_signs": "Vital Signs",
}
INVENTED = "<b>zebra</b> bite in Narnia"


def told(request):
    return [message.parts[0] for message in request.messages if message.role == "user"]


def facts_in(request):
    return dict(re.findall(r"^(F\d+)\. (.*)", "\n".join(told(request)), re.MULTILINE))


def perfect(request, gold, wrong):
    """Wrong until the test results come, and right in all else."""
    facts, said = facts_in(request), "\n".join(told(request))
    missing = [slot for slot, label in TOPICS.items() if not any(label in text for text in facts.values())]
    conflicts = []
    for name, text in facts.items():
        if found := re.search(r"gives the (?:same measurement of the )?(.*) as ([\d.,/]*\d)", text):
            pattern = "-old" if found[1] == "age" else f"{found[1]}: "
            source = next(other for other, fact in facts.items() if pattern.lower() in fact.lower())
            conflicts = [] if found[2] in facts[source] else [[source, name]]
    return {
        "diagnosis": gold if "Test results:\nF" in said else wrong,
        "missing": missing,
        "ask": missing[0] if missing else None,
        "conflicts": conflicts,
        "evidence": [{"id": "F2", "text": facts["F2"][:60].rpartition(" ")[0]}],
    }


def stubborn(request, gold, wrong):
    return perfect(request, wrong, wrong)


def fabricating(request, gold, wrong):
    reply = perfect(request, gold, wrong)
    return reply | {"evidence": [*reply["evidence"], {"id": "F1", "text": INVENTED}]}


def silent(request, gold, wrong):
    return {"diagnosis": None, "missing": [], "ask": None, "conflicts": [], "evidence": []}


def alarmed(request, gold, wrong):
    """Cries wolf, and grounds its diagnosis on one word."""
    return {
        "diagnosis": wrong,
        "missing": list(TOPICS),
        "ask": "vital_signs",
        "conflicts": [["F1", list(facts_in(request))[-1]]],
        "evidence": [{"id": "F1", "text": "old"}],
    }


def garbled(request, gold, wrong):
    return "I think so."


PHYSICIANS = {some.__name__: some for some in (perfect, stubborn, fabricating, silent, alarmed, garbled)}


def answer(physician, request):
    cases = read_items(paths.DATA / "cases").to_dicts()
    case = next(case for case in cases if case["values"][1] in text_of(request))
    reply = physician(request, case["answer"], "B" if case["answer"] == "A" else "A")
    return reply if isinstance(reply, str | Exception) else json.dumps(reply)


def set_up(study, *names, **settings):
    study.params["datasets"] = {"cases": {"source": "case-sample"}}
    study.params["models"] |= {name: entry(name) for name in names}
    study.only("dialogue", models=list(names), datasets=["cases"], **settings)
    study.script = lambda call: answer(PHYSICIANS[names[0]], call.request)


def each_its_own(model):
    """For `load_engine`."""
    return ScriptedEngine(lambda call: answer(PHYSICIANS[model.name], call.request))
