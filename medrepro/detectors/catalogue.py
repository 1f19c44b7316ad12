"""Every built-in detector, declared once, and the inputs that a detector can ask for.

Which calls are made, which engines a detector runs on and how the report names it all follow from its row.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from medrepro.detectors.consistency import discrete_semantic_entropy, radflag, semantic_entropy, vase
from medrepro.detectors.contradiction import selfcheck
from medrepro.detectors.tokens import avgent, avgprob, logprob_sd, maxent, maxprob

# The replies to one item: the greedy answer, the samples, and the samples on distorted images.
BRANCHES = ("answer", "clean", "distorted")


@dataclass(frozen=True, kw_only=True)
class Input:
    """Something that is known of one item, and what it takes to get it."""

    branches: tuple[str, ...] = ("answer",)  # the replies that it is made from
    output: str | None = None  # what the engine must give beside the text
    nli: str | None = None  # the key in params.yaml of the NLI model that computes it


INPUTS = {
    "question": Input(),
    "options": Input(),
    "text": Input(),
    "logprobs": Input(output="logprobs"),
    "entropies": Input(output="entropies"),
    "hidden": Input(output="hidden"),
    "samples": Input(branches=("clean",)),
    "sample_logprobs": Input(branches=("clean",), output="logprobs"),
    "distorted_logprobs": Input(branches=("distorted",), output="logprobs"),
    "sentence_nli": Input(branches=("answer", "clean"), nli="selfcheck_nli"),
    "sample_clusters": Input(branches=("clean",), nli="nli"),
    "answer_and_sample_clusters": Input(branches=("answer", "clean"), nli="nli"),
    "all_clusters": Input(branches=BRANCHES, nli="nli"),
    "vase_alpha": Input(),
}


@dataclass(frozen=True)
class Detector:
    """A way to score an answer, where a higher score means more likely hallucinated."""

    name: str  # in params.yaml, and the condition in its numbers' ids
    title: str
    needs: tuple[str, ...]  # keys of INPUTS, in the order in which `score` takes them
    score: Callable[..., float | None] | None  # None if the `detect` stage must first train or load it
    _: KW_ONLY
    clustering: str | None = None  # the key under `detection.clustering` that holds its rule
    stands_in_for: str | None = None  # it runs only where that detector is asked for and unavailable
    ours: bool = False  # it is not from the literature, so the report marks it and ReXTrust is not tested against it

    @property
    def branches(self) -> list[str]:
        """List the replies that it reads. The greedy answer is what is scored, so it is always among them."""
        read = {"answer"}.union(*(INPUTS[need].branches for need in self.needs))
        return [branch for branch in BRANCHES if branch in read]

    @property
    def nli(self) -> str | None:
        """Name the key in params.yaml of the NLI model that it uses, if it uses one."""
        return next((INPUTS[need].nli for need in self.needs if INPUTS[need].nli), None)


DETECTORS = {
    detector.name: detector
    for detector in [
        Detector("avgprob", "AvgProb", ("logprobs",), avgprob),
        Detector("maxprob", "MaxProb", ("logprobs",), maxprob),
        Detector("avgent", "AvgEnt", ("entropies",), avgent),
        Detector("maxent", "MaxEnt", ("entropies",), maxent),
        Detector("selfcheck", "SelfCheckGPT-NLI", ("sentence_nli",), selfcheck),
        Detector("radflag", "RadFlag", ("answer_and_sample_clusters",), radflag, clustering="radflag"),
        Detector(
            "semantic-entropy",
            "Semantic Entropy",
            ("sample_clusters", "sample_logprobs"),
            semantic_entropy,
            clustering="semantic_entropy",
        ),
        Detector(
            "vase",
            "VASE",
            ("all_clusters", "sample_logprobs", "distorted_logprobs", "vase_alpha"),
            vase,
            clustering="vase",
        ),
        Detector("rextrust", "ReXTrust", ("hidden",), None),
        Detector(
            "discrete-entropy",
            "Discrete Semantic Entropy",
            ("sample_clusters",),
            discrete_semantic_entropy,
            clustering="semantic_entropy",
            stands_in_for="semantic-entropy",
        ),
        Detector("logprob-sd", "Log-probability SD", ("logprobs",), logprob_sd, ours=True),
    ]
}
