"""The detectors that compare an item's replies through an NLI model, each as a program on the driver."""

from medrepro import detectors
from medrepro.answers import read_choice
from medrepro.calls.question import Question
from medrepro.calls.types import Program
from medrepro.judges.nli import probabilities, relation
from schemas.detection import DISCRETE, DetectSettings, Rule
from stages.detection.answers import Answer, Branches

CLUSTERING = ("radflag", "semantic-entropy", DISCRETE, "vase")


def _said(question: Question, answer: Answer) -> str:
    """A bare letter means nothing to an NLI model, so it stands for its option."""
    text = answer.text or ""
    bare = question.options and len(text.removeprefix("Answer:").strip(" .()*")) == 1
    return question.options.get(read_choice(text, question.options) or "", text) if bare else text


def selfcheck(question: Question, branches: Branches) -> Program[float | None]:
    samples, known = [_said(question, sample) for sample in branches["clean"]], {}
    sentences = detectors.sentences(_said(question, branches["answer"][0]))
    for pair in dict.fromkeys((sentence, sample) for sentence in sentences for sample in samples):
        known[pair] = yield from probabilities(*pair)
    return detectors.selfcheck([[known[sentence, sample] for sample in samples] for sentence in sentences])


def by_clusters(name: str, question: Question, branches: Branches, settings: DetectSettings) -> Program[float | None]:
    answer, clean, distorted, rules = branches["answer"], branches["clean"], branches["distorted"], settings.clustering
    if name == "radflag":
        return detectors.radflag((yield from _clusters(question, answer + clean, rules.radflag)))
    if name == "vase":
        if not distorted:  # the item has no image
            return None
        ids = yield from _clusters(question, answer + clean + distorted, rules.vase)
        return detectors.vase(ids, _logprobs(clean), _logprobs(distorted), settings.vase_alpha)
    ids = yield from _clusters(question, clean, rules.semantic_entropy)
    if name == DISCRETE:
        return detectors.discrete_semantic_entropy(ids)
    return detectors.semantic_entropy(ids, _logprobs(clean))


def _logprobs(samples: list[Answer]) -> list[list[float]]:
    return [sample.logprobs or [] for sample in samples]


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
