"""AgentClinic's examinations, and our own few in the same layout. Wrong options are other cases' diagnoses."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from medrepro.files.content import ContentError
from medrepro.files.hashing import digest
from medrepro.files.resources import resource
from schemas.data import IngestSettings
from schemas.text_items.cases import Fact, words
from stages.ingest.cases.case import Case, Excluded, age_in, cases_in, refuse_leak
from stages.ingest.fields import clean, field, required
from stages.ingest.released import changes, download, one_file
from stages.ingest.rows import Found, Reject

FILE = "agentclinic_medqa_extended.jsonl"
_BLOCKS = {"Patient_Actor": "history", "Physical_Examination_Findings": "examination", "Test_Results": "tests"}
_SLOTS = {
    "Past_Medical_History": "past_history",
    "Social_History": "social_history",
    "Review_of_Systems": "review_of_systems",
    "Vital_Signs": "vital_signs",
}


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    path = one_file(folder or download(settings), FILE)
    yield from changes(settings.terms, path)
    yield from _rows(path, settings.seed)


def read_sample(settings: IngestSettings, _: Path | None) -> Iterator[Found]:
    return _rows(resource("stages/ingest/cases/sample.jsonl"), settings.seed)


def _rows(path: Path, seed: int) -> Iterator[Found]:
    found = dict(cases_in(path, _case))
    diagnoses = {case.diagnosis for case in found.values() if isinstance(case, Case)}
    for at, case in found.items():
        if isinstance(case, Reject):
            yield case
        elif options := _options(case, diagnoses, seed):
            yield replace(case, options=options).row(path.name, at, f"case-{at:03}")
        else:
            yield Reject(path.name, at, "the other cases give fewer than three different diagnoses as options")


def _case(record: Any) -> Case:
    exam = field(record, "OSCE_Examination")
    diagnosis = required(exam, "Correct_Diagnosis")
    if not words(diagnosis):
        raise ContentError("the diagnosis has no Latin letters or digits, by which texts are compared")
    if lacking := [key for key in list(_BLOCKS)[:2] if not isinstance(field(exam, key), dict)]:
        raise ContentError(f"no object under {lacking[0]}")
    facts = [fact for key, block in _BLOCKS.items() for fact in _facts(block, [], field(exam, key))]
    refuse_leak(facts, diagnosis)
    refuse_leak(facts, re.sub(r"\([^()]*\)", " ", diagnosis))
    if not any(fact.block == "tests" for fact in facts):
        raise Excluded("the case has no test results")
    if not any(fact.slot for fact in facts):
        raise Excluded(f"the case has none of {', '.join(_SLOTS)}")
    demographics = " ".join(fact.value for fact in facts if fact.label.startswith("Demographics"))
    return Case(facts, *age_in(demographics, "Demographics"), diagnosis)


def _facts(block: str, keys: list[str], value: Any) -> Iterator[Fact]:
    if isinstance(value, ContentError):
        raise value
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _facts(block, [*keys, key], inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _facts(block, keys, inner)
    elif text := " ".join((str(value).lower() if isinstance(value, bool) else clean(value)).split()):
        slot = next((_SLOTS[key] for key in keys if key in _SLOTS and block != "tests"), "")
        yield Fact(block, " / ".join(" ".join(clean(key).replace("_", " ").split()) for key in keys), text, slot)


def _options(case: Case, diagnoses: Iterable[str], seed: int) -> list[str] | None:
    """Choosing and lettering have an order each. With one, the gold would nearly always come last."""
    chosen, salt = [case.diagnosis], digest(seed, sorted(fact.text for fact in case.facts))
    for other in sorted(diagnoses, key=lambda other: digest(salt, "choose", other)):
        if not any(_nested(other, option) for option in chosen):
            chosen.append(other)
        if len(chosen) == 4:
            return sorted(chosen, key=lambda option: digest(salt, "letter", option))
    return None


def _nested(one: str, other: str) -> bool:
    """As "Hemophilia" and "Hemophilia A" are. Plurals and possessives, as in "Crohn's", make no difference."""
    ours, theirs = ({word.removesuffix("s") for word in words(text)} - {""} for text in (one, other))
    return ours <= theirs or theirs <= ours
