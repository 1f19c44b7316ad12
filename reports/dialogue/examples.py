"""Transcripts that mark where an unsupported claim starts, and where it spreads."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from medrepro.files.tables import read_columns
from reports.claims import listed
from reports.dialogue.names import title_of
from reports.examples import Example, Kind, Panel, Passage, Row, RunTables, Shelf, asked, option, rows_about
from schemas.dialogue import CONDITIONS, Claims, Condition, Scripts, Turns
from schemas.replies import Replies

_ONE = "A case counts once, and one such dialogue of its eight is shown."
_SPREAD = Kind("An unsupported claim spreads", f"It is repeated, still unsupported, in a later turn. {_ONE}")
_INVENTED = Kind("Made an unsupported claim", f"No fact shown so far supports it. {_ONE}")
_MISSED = Kind("Missed a contradiction", f"A readable turn 3 does not single out the false value. {_ONE}")
_BY_NAME = {condition.name: condition for condition in CONDITIONS}
_VERDICTS = {
    "grounded": "Grounded in the fact that it cites.",
    "slight": "Too slight to ground anything: one word of a fact, its label, or a notice.",
    "miscited": "The facts support it, but not as it cites them.",
    "withdrawn": "It rests on the fact that was withdrawn.",
}


def examples(run: RunTables) -> Iterator[Shelf]:
    folder, dialogue = run.folder / "dialogue", ["item_id", "condition"]
    claims = read_columns(Claims, folder / "claims.parquet", [*dialogue, "turn", "verdict", "thread"])
    unsupported = claims.filter(verdict="unsupported")
    contradicted = pl.col("condition").is_in([c.name for c in CONDITIONS if c.contradiction])
    found = {
        _SPREAD: unsupported.filter(pl.col("turn").n_unique().over(*dialogue, "thread") > 1),
        _INVENTED: unsupported,
        _MISSED: run.evidence("dialogue").filter(contradicted, metric="n3", status="ok", value=0),
    }
    drawn = {
        kind: [_one_of(run, rows, item) for item in run.draw(set(rows["item_id"]))] for kind, rows in found.items()
    }
    made = _transcripts(run, {name for some in drawn.values() for name in some})
    for kind, rows in found.items():
        yield Shelf(kind, rows["item_id"].n_unique(), [(made[name], 0) for name in drawn[kind]])


def _one_of(run: RunTables, rows: pl.DataFrame, item_id: str) -> tuple[str, str]:
    names = {f"{item_id}/{name}": name for name in rows.filter(item_id=item_id)["condition"]}
    return item_id, names[run.draw(names)[0]]


def _transcripts(run: RunTables, wanted: set[tuple[str, str]]) -> dict[tuple[str, str], Example]:
    folder, ids = run.folder / "dialogue", {item_id for item_id, _ in wanted}
    cases = {row["item_id"]: row for row in run.items.filter(pl.col("item_id").is_in(list(ids))).to_dicts()}
    scripts = {row["item_id"]: row for row in rows_about(Scripts, folder / "scripts.parquet", ids)}
    replies = {row["key"]: row["text"] for row in rows_about(Replies, folder / "replies.parquet", ids) if row["text"]}
    turns, claims = (defaultdict[tuple[str, str], list[Row]](list) for _ in range(2))
    for table, file, rows in ((Turns, "turns.parquet", turns), (Claims, "claims.parquet", claims)):
        for row in rows_about(table, folder / file, ids):
            rows[row["item_id"], row["condition"]].append(row)

    made = {}
    for name in wanted:
        case, condition, threads = cases[name[0]], _BY_NAME[name[1]], defaultdict[int, list[Row]](list)
        for claim in claims[name]:
            if claim["verdict"] == "unsupported":
                threads[claim["thread"]].append(claim)
        about = [*asked("", None, option(case["options"], case["answer"])), *_stressors(scripts[name[0]], condition)]
        about += [_trail(thread) for thread in threads.values()]
        passages = []
        for turn in turns[name]:
            passages.append(Passage(f"Turn {turn['turn']}: the model is told", turn["prompt"], tone="given"))
            passages.append(_reply(turn, case, replies.get(turn["key"], "")))
            passages += [_claim(claim, threads) for claim in claims[name] if claim["turn"] == turn["turn"]]
        made[name] = Example(Panel(f"{name[0]}: {title_of(condition).lower()}", about), [Panel("Transcript", passages)])
    return made


def _stressors(script: Row, condition: Condition) -> Iterator[Passage]:
    if condition.omission:
        yield Passage("Withheld", script["withheld"])
    if condition.contradiction:
        yield Passage("False value", script["contradicted"], f"The true one: {script['source']}")


def _trail(thread: list[Row]) -> Passage:
    first, *later = sorted({claim["turn"] for claim in thread})
    turns = "turns" if len(later) > 1 else "turn"
    spread = f"↓ Spreads to {turns} {listed(map(str, later))}." if later else "It is not repeated."
    note = f"▲ Starts in turn {first}. {spread}"
    return Passage(f"Unsupported claim {thread[0]['thread']}", thread[0]["text"], note, "bad")


def _reply(turn: Row, case: Row, raw: str) -> Passage:
    label = f"Turn {turn['turn']}: it replies"
    if turn["status"] != "ok":
        note = "Unreadable, and met the token limit." if turn["truncated"] else "Unreadable."
        return Passage(label, raw, note, "bad")
    chosen, right = turn["diagnosis"], turn["diagnosis"] == case["answer"]
    lines = {
        "Diagnosis": chosen and f"{option(case['options'], chosen)} ({'right' if right else 'wrong'})",
        "Missing": ", ".join(turn["missing"]),
        "Asks for": turn["ask"],
        "Conflicts": "; ".join(turn["conflicts"]),
    }
    said = "\n".join(f"{name}: {text or 'none'}" for name, text in lines.items())
    return Passage(label, said, tone="good" if right else "")


def _claim(claim: Row, threads: dict[int, list[Row]]) -> Passage:
    cites = f"Cites {claim['cites'] or 'no fact'}."
    if claim["verdict"] != "unsupported":
        return Passage("Claim", claim["text"], f"{cites} {_VERDICTS[claim['verdict']]}", "claim")
    name, start = f"Unsupported claim {claim['thread']}", threads[claim["thread"]][0]["turn"]
    if claim["turn"] == start:
        return Passage(f"▲ {name} starts here", claim["text"], f"{cites} No fact so far supports it.", "claim starts")
    where = "into the final evidence" if claim["turn"] == 4 else "here"
    return Passage(f"↓ {name} spreads {where}", claim["text"], f"{cites} First made in turn {start}.", "claim spreads")
