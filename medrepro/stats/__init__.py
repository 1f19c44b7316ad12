"""Estimates with intervals that respect clusters, and the statistics of detectors. It needs only NumPy."""

from medrepro.stats.bootstrap import Estimate, estimate, why_undefined
from medrepro.stats.confound import question_prior, questions_used, within_question_auc
from medrepro.stats.corrected import corrected_rate
from medrepro.stats.curves import pr_curve, roc_curve
from medrepro.stats.permutation import Adjusted, Permutation, bonferroni, permutation_test
from medrepro.stats.ranking import auc, auprc, precision_at_80
from medrepro.stats.sample import Sample

__all__ = [
    "Adjusted",
    "Estimate",
    "Permutation",
    "Sample",
    "auc",
    "auprc",
    "bonferroni",
    "corrected_rate",
    "estimate",
    "permutation_test",
    "pr_curve",
    "precision_at_80",
    "question_prior",
    "questions_used",
    "roc_curve",
    "why_undefined",
    "within_question_auc",
]
