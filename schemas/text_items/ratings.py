"""Texts that people have held against a reference, by which a judge can be measured."""

import pandera.polars as pa

from schemas.text_items.base import TextItems

TASKS = ("answer", "passage")  # a judge's two questions: is this answer wrong, and is this passage hallucinated?


class Ratings(TextItems):
    task: str = pa.Field(isin=TASKS)
    question: str
    reference: str = pa.Field(str_length={"min_value": 1})
    candidate: str = pa.Field(str_length={"min_value": 1})
    wrong: bool  # by the people's majority: an incorrect answer, or a passage that the reference does not support
    ratings: list[bool]  # the same by each of them, if the source has several
    subset: str  # results are also given for each
