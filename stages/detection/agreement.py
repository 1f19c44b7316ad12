"""The detectors that compare an item's replies through an NLI model, each as a program on the driver."""

from collections.abc import Mapping

from medrepro import detectors
from medrepro.answers import read_choice
from medrepro.calls.question import Question
from medrepro.calls.types import Program
from medrepro.detectors.catalogue import INPUTS, Detector
from medrepro.judges.nli import probabilities, relation
from schemas.detection import DetectSettings, Rule
from stages.detection.answers import Answer, Branches, inputs, replies


def nli_score(
    detector: Detector, question: Question, branches: Branches, settings: DetectSettings
) -> Program[float | None]:
    """Ask the NLI model for the inputs that the detector needs from it, and then score the item."""
    assert detector.score
    if not all(branches[branch] for branch in detector.branches):  # an item with no image has no distorted samples
        return None
    known = inputs(question, branches) | {"vase_alpha": settings.vase_alpha}
    for need in detector.needs:
        if need == "sentence_nli":
            known[need] = yield from _sentence_nli(question, branches)
        elif INPUTS[need].nli:
            assert detector.clustering
            rule = getattr(settings.clustering, detector.clustering)
            known[need] = yield from _clusters(question, replies(branches, INPUTS[need].branches), rule)
    return detector.score(*(known[need] for need in detector.needs))


def _said(question: Question, answer: Answer) -> str:
    """Return the reply's text, or its option's text if it is a bare letter, which means nothing to an NLI model."""
    text = answer.text or ""
    bare = question.options and len(text.removeprefix("Answer:").strip(" .()*")) == 1
    return question.options.get(read_choice(text, question.options) or "", text) if bare else text


def _sentence_nli(question: Question, branches: Branches) -> Program[list[list[Mapping[str, float]]]]:
    samples, known = [_said(question, sample) for sample in branches["clean"]], {}
    sentences = detectors.sentences(_said(question, branches["answer"][0]))
    for pair in dict.fromkeys((sentence, sample) for sentence in sentences for sample in samples):
        known[pair] = yield from probabilities(*pair)
    return [[known[sentence, sample] for sample in samples] for sentence in sentences]


def _clusters(question: Question, answers: list[Answer], rule: Rule) -> Program[list[int]]:
    texts = [f"{question.text} {_said(question, answer)}" for answer in answers]
    steps, known = detectors.clustering(len(texts), rule), dict[tuple[str, str], str]()
    try:
        first, second = next(steps)
        while True:
            if (pair := (texts[first], texts[second])) not in known:
                known[pair] = yield from relation(*pair)
            first, second = steps.send(known[pair])
    except StopIteration as end:
        return list(end.value)
