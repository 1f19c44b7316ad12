"""The questions as they were put, for a listing of the items behind a number."""

from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.pipeline.questions import Asked, Listed, asked
from schemas.data import read_items
from schemas.qa import SHUFFLED, Answers
from stages.qa.items import reordered, tested_items


def questions(listed: Listed) -> dict[str, Asked]:
    """Give the options in the order in which the condition showed them."""
    splits, orders = read_items(paths.DATA / listed.dataset)["split"].unique(), dict[str, str]()
    if listed.condition == SHUFFLED:
        answers = read_table(Answers, paths.qa(listed.dataset, listed.model, "qa") / "answers.parquet")
        orders = dict(answers.filter(condition=SHUFFLED).select("item_id", "order").iter_rows())
    found = {}
    for item in (item for split in splits for item in tested_items(listed.dataset, split, None, 0)):
        question = reordered(item.question, orders[item.item_id]) if item.item_id in orders else item.question
        found[item.item_id] = asked(question.text, question.options.values(), question.answer)
    return found
