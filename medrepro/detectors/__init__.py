"""Hallucination detectors, as functions of a model's outputs.

A higher score means more likely hallucinated, and None means undefined. Logarithms are natural. Inputs that do not
fit together raise ValueError. The trained detector, which needs torch, is in `medrepro.detectors.probe`.
"""

from medrepro.detectors.clusters import Rule, cluster, clustering
from medrepro.detectors.consistency import confabulation, discrete_semantic_entropy, radflag, semantic_entropy, vase
from medrepro.detectors.contradiction import selfcheck, sentences
from medrepro.detectors.tokens import avgent, avgprob, logprob_sd, maxent, maxprob

__all__ = [
    "Rule",
    "avgent",
    "avgprob",
    "cluster",
    "clustering",
    "confabulation",
    "discrete_semantic_entropy",
    "logprob_sd",
    "maxent",
    "maxprob",
    "radflag",
    "selfcheck",
    "semantic_entropy",
    "sentences",
    "vase",
]
