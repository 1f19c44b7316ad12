"""Wrong and unreadable answers, answers that a control changed, and the items that each scoring choice moves."""

from functools import partial

import polars as pl

from medrepro.files.tables import read_table
from reports.examples import Example, Kind, Panel, Passage, Row, RunTables, Shelf, asked, option, rows_about
from schemas.qa import BASELINE, NO_IMAGE, SHUFFLED, Answers, walk_step
from schemas.replies import Replies
from schemas.text_items.tasks import VERDICTS

_TITLES = {BASELINE: "As asked", NO_IMAGE: "Without the image", SHUFFLED: "Options shuffled"}
_VALUE, _READ = pl.col("value"), pl.col("status") == "ok"
_MOVED = {
    "unreadable": "an unreadable reply counts as wrong",
    "missing": "a missing reply counts as wrong",
    "denominator": "the denominator is ours",
    "reader": "the reply is read by our rule",
}
# Each kind's condition and metric, and the test that its rows of evidence meet.
_KINDS = {
    Kind("Wrong", "The reply could be read, and is wrong."): (BASELINE, "accuracy", _READ & (_VALUE == 0)),
    Kind("Unreadable", "The reply gives no single answer."): (BASELINE, "unreadable_rate", _VALUE == 1),
    Kind("Right without the image", "The answer is right although no image was shown."): (
        NO_IMAGE,
        "accuracy",
        _VALUE == 1,
    ),
    Kind("Changed with the order", "Shuffled options got another answer."): (
        SHUFFLED,
        "same_answer",
        _READ & (_VALUE == 0),
    ),
    **{
        Kind(f"Moved: {choice}", f"The item's score as published changes once {words}."): (
            walk_step(choice),
            "moved",
            _VALUE == 1,
        )
        for choice, words in _MOVED.items()
    },
}


def examples(run: RunTables) -> list[Shelf]:
    evidence, answers = run.evidence("qa"), read_table(Answers, run.folder / "qa/answers.parquet")
    # The baseline comes first among an item's conditions, which are sorted by name.
    answers = answers.with_columns(panel=pl.int_range(pl.len()).over("item_id"))
    found = {}
    for kind, (condition, metric, test) in _KINDS.items():
        if len(rows := evidence.filter(condition=condition, metric=metric)):
            shown = answers.filter(condition=condition if condition in _TITLES else BASELINE)
            found[kind] = dict(shown.join(rows.filter(test), "item_id").select("item_id", "panel").iter_rows())
    return run.shelves(found, partial(_examples, answers))


def _examples(answers: pl.DataFrame, run: RunTables, ids: set[str]) -> dict[str, Example]:
    calls = rows_about(Replies, run.record("qa", "replies.parquet"), ids)
    replies = {(row["item_id"], row["step"]): row["text"] for row in calls}
    made = {}
    for item in run.items.filter(pl.col("item_id").is_in(list(ids))).iter_rows(named=True):
        name = item["item_id"]
        if "options" in item:
            options, heading = item["options"], run.item(name)
        else:  # a question about a study
            options = list(VERDICTS)
            heading = Panel(name, asked(item["question"], options, "ABC"[options.index(item["answer"])]))
        rows = answers.filter(item_id=name).to_dicts()
        made[name] = Example(heading, [_panel(row, options, replies[name, row["condition"]]) for row in rows])
    return made


def _panel(answer: Row, options: list[str] | None, reply: str | None) -> Panel:
    passages = []
    if answer["order"]:
        lines = (
            f"{new}: {option(options, old)[3:]}"
            for new, old in zip(sorted(answer["order"]), answer["order"], strict=True)
        )
        passages.append(Passage("Options as shown", "\n".join(lines), tone="given"))
    if reply is None:
        return Panel(_TITLES[answer["condition"]], [*passages, Passage("Reply", "", "There is no reply.")])
    verdict = {True: "Correct", False: "Wrong", None: "The judge failed"}[answer["correct"]]
    note = f"{verdict}. " + (
        f"Read as {option(options, answer['given'])}" if answer["given"] else "It gives no single answer"
    )
    note += f". The authors' rule reads {answer['as_published']}" if answer["as_published"] else ""
    passages.append(Passage("Reply", reply, note, "good" if answer["correct"] else "bad"))
    return Panel(_TITLES[answer["condition"]], passages)
