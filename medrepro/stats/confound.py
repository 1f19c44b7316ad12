"""Controls for a detector that only knows which question was asked."""

import numpy as np

from medrepro.stats.arrays import Bools, Floats, Ints, Names, Numbers, as_codes, as_floats, as_labels, check_lengths
from medrepro.stats.ranking import Ranking, unweighted


def question_prior(train_questions: Names, train_labels: Numbers, questions: Names) -> list[float]:
    """Score each question by its share of label 1 in training. A new question gets the overall share."""
    check_lengths(train_questions=train_questions, train_labels=train_labels)
    labels = as_labels(train_labels, "train_labels")
    if not len(labels):
        raise ValueError("A question prior needs at least one training row.")
    codes = as_codes(train_questions)
    rates = np.bincount(codes, labels) / np.bincount(codes)
    rate_of, overall = dict(zip(train_questions, rates[codes].tolist(), strict=True)), float(labels.mean())
    return [rate_of.get(question, overall) for question in questions]


def within_question_auc(questions: Names, labels: Numbers, scores: Numbers) -> float | None:
    """Compute the AUC over the pairs of rows that share a question, or None if no question has both labels.

    Rows whose score is None or NaN are left out.
    """
    return unweighted(Ranking.auc, *_comparable_rows(questions, labels, scores))


def questions_used(questions: Names, labels: Numbers, scores: Numbers) -> int:
    """Count the questions that have both labels, which are those that `within_question_auc` uses."""
    return len(np.unique(_comparable_rows(questions, labels, scores)[2]))


def _comparable_rows(questions: Names, labels: Numbers, scores: Numbers) -> tuple[Bools, Floats, Ints]:
    check_lengths(questions=questions, labels=labels, scores=scores)
    truth, values, strata = as_labels(labels), as_floats(scores, "scores"), as_codes(questions)
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[in_mixed_strata(truth[rows], strata[rows])]
    return truth[rows], values[rows], strata[rows]


def in_mixed_strata(labels: Bools, strata: Ints) -> Bools:
    return np.isin(strata, np.intersect1d(strata[labels], strata[~labels]))
