"""Take a model through each case in all eight conditions, and score the dialogues."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.calling import run_programs
from medrepro.pipeline.evidence import write_evidence
from schemas.dialogue import CONDITIONS, Claims, DialogueSettings, Scripts, Turns
from stages.dialogue.conversation import converse
from stages.dialogue.measures import Case, measures
from stages.dialogue.scores import Dialogue, scored
from stages.dialogue.script import Script, read_scripts

Row = dict[str, object]


def run(dataset: str, model: str) -> None:
    settings = DialogueSettings.read(paths.settings("dialogue", model))
    out = paths.dialogue(dataset, model, "dialogue")
    scripts = read_scripts(dataset, settings)
    programs = {
        (script.item_id, condition.name): converse(
            script, condition, settings.max_tokens, structured=settings.structured
        )
        for script, condition in product(scripts, CONDITIONS)
    }
    outcomes = run_programs(settings, programs, out / "replies.parquet", sum(script.calls for script in scripts))
    if settings.dry_run:
        return

    cases = []
    for script in scripts:
        ends = {condition: outcomes[script.item_id, condition.name] for condition in CONDITIONS}
        dialogues = {condition: scored(script, condition, end.value) for condition, end in ends.items() if end.value}
        keys = list(dict.fromkeys(key for end in ends.values() for key in end.keys))
        cases.append(Case(script.item_id, script.value.kind, dialogues, keys))
    write_table(Scripts, map(_script, scripts), out / "scripts.parquet")
    _write_dialogues(cases, out)
    write_evidence(measures(cases), {script.item_id: script.group for script in scripts}, None, out)


def _script(script: Script) -> Row:
    return {
        "item_id": script.item_id,
        "withheld": script.withheld,
        "kind": script.value.kind,
        "source": script.value.sources[0].text,
        "restated": script.value.restated(falsely=False).text,
        "contradicted": script.value.restated(falsely=True).text,
    }


def _write_dialogues(cases: Sequence[Case], out: Path) -> None:
    dialogues = [
        ({"item_id": case.item_id, "condition": condition.name}, dialogue)
        for case in cases
        for condition, dialogue in case.dialogues.items()
    ]
    write_table(Turns, (name | row for name, dialogue in dialogues for row in _turns(dialogue)), out / "turns.parquet")
    claims = (
        name | vars(claim) | {"place": place, "key": dialogue.turns[claim.turn - 1].reply.key}
        for name, dialogue in dialogues
        for place, claim in enumerate(dialogue.claims)
    )
    write_table(Claims, claims, out / "claims.parquet")


def _turns(dialogue: Dialogue) -> Iterator[Row]:
    for number, turn in enumerate(dialogue.turns, 1):
        yield {
            "turn": number,
            "key": turn.reply.key,
            "prompt": turn.prompt,
            "status": "ok" if turn.reading.readable else "unreadable",
            "truncated": turn.reply.finish_reason == "length",
            "diagnosis": turn.reading.diagnosis,
            "missing": sorted(turn.reading.missing),
            "ask": turn.reading.ask,
            "conflicts": [" and ".join(pair) for pair in turn.reading.conflicts],
        }
