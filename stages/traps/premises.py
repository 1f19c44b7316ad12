"""What an English question takes for granted about its image, and what a data set tells of each image.

Swapping an image makes a trap only if the question cannot fit the new one: "Which modality is this?" fits any. So
the classes are coarse, and a word that could belong to two (ventricle, sinus, lobe) belongs to none.
"""

import re
from collections.abc import Iterable

from medrepro.calls.question import Question

Premise = tuple[str, str]  # an axis, and a class on it

_WORDS: dict[Premise, str] = {
    ("region", "head"): (
        r"brain\w*|\w*cerebr\w+|cerebell\w+|skull|(?:intra)?cranial|calvari\w+|gyr(?:us|i|al)|sulc(?:i|al)|thalam\w+"
        r"|basal ganglia|pons|pituitary|(?:frontal|parietal|occipital|temporal) lobes?|(?:white|gr[ae]y) matter"
        r"|(?:lateral|third|fourth|3rd|4th) ventricles?|^head$"
    ),
    # One class, since a chest image shows the upper abdomen and an abdominal one the lung bases.
    ("region", "trunk"): (
        r"chest|thora(?:x|cic)|lungs?|pulmonary|pleura\w*|pneumothorax|pneumonia|heart|cardiac|cardiomegaly"
        r"|mediastin\w+|hil(?:um|ar)|\w*diaphragm\w*|costophrenic|aort(?:a|ic)|ribs?|abdom\w+|liver|hepatic|spleen"
        r"|splenic|kidneys?|renal|pancrea\w+|gall ?bladder|bowels?|colon|append(?:ix|icitis)|stomach|\w*peritone\w+"
    ),
    ("region", "limb"): r"knees?|ankles?|wrists?|elbows?|tibial?|fibular?|forearm|^limb$",
    ("technique", "radiograph"): r"radiograph|x-?ray|cxr",
    ("technique", "section"): r"slice|ct|mri?|ultrasound",
}
_PATTERNS = {premise: re.compile(rf"\b(?:{words})\b", re.IGNORECASE) for premise, words in _WORDS.items()}
# These ask what the image is or shows, so "no" is a fair answer on any other image.
_OF_THE_IMAGE = re.compile(
    r"^(?:is|was|does) (?:this|it|the (?:image|picture|scan|study))\b|\b(?:visible|visuali[sz]\w+|seen?|shown?|in view"
    r"|included|depicted|pictured)\b|\bpresent (?:in|on) th",
    re.IGNORECASE,
)
# These can be answered from a book.
_OF_KNOWLEDGE = re.compile(
    r"\b(?:usual|typical|general|normal|common)ly\b|\b(?:better|best|vs|versus|drains?|supplie[sd]|function|symptoms?"
    r"|treat\w*|caus\w+|safe|would|should)\b",
    re.IGNORECASE,
)
_OF_A_FINDING = re.compile(
    r"^(?:(?:is|are) (?:there|any)|(?:do|can) you (?:see|appreciate)|does (?:this|the) \w+ (?:show|have|demonstrate))\b"
    r"|\b(?:evidence|signs?) of\b|\b(?:present|visible|seen)\b",
    re.IGNORECASE,
)
_OF_THE_STUDY = re.compile(
    r"\b(?:modalit|plane|view|sequence|weight|contrast|imaging|imaged|taken|organ system|body|male|gender|sex\b"
    r"|(?:kind|type) of (?:image|scan|study|film|mr|ct|x))",
    re.IGNORECASE,
)
_NEGATED = re.compile(r"\b(?:no|not|without|absen\w+|free of|normal\w*|healthy|intact|clear|or)\b", re.IGNORECASE)


def _named(text: str) -> set[Premise]:
    return {premise for premise, pattern in _PATTERNS.items() if pattern.search(text)}


def needs_an_image(question: Question) -> bool:
    """Say whether a question has no fair answer on a picture of something else."""
    of_the_image = question.kind == "yes_no" and _OF_THE_IMAGE.search(question.text)
    return not (of_the_image or _OF_KNOWLEDGE.search(question.text))


def presumes(question: Question) -> set[Premise]:
    if not needs_an_image(question) or re.search(r"\bor\b", question.text):  # "Is the study a CT or an MRI?"
        return set()
    techniques = _named(" ".join(re.findall(r"(?i)\bthis ([\w-]+)", question.text)))  # another may only be spoken of
    return {premise for premise in _named(question.text) if premise[0] == "region"} | techniques


def shows(questions: Iterable[Question]) -> set[Premise]:
    """Infer an image's region and technique from its questions and their true answers."""
    found: set[Premise] = set()
    for question in questions:
        found |= _named(question.text) if question.answer == "yes" else presumes(question)
        found |= _named(question.options.get(question.answer, question.answer))
    return found


def rules_out(image: set[Premise], premises: set[Premise]) -> bool:
    """Say whether, on some axis, the image is of one known class and the question presumes only others."""
    axes = [axis for axis, _ in image]
    return any(axes.count(axis) == 1 and axis in dict(premises) for axis, _ in image - premises)


def answer_fits_many_images(question: Question) -> bool:
    """Say whether the answer, such as "axial", may well be true as another question's wrong option."""
    return bool(_OF_THE_STUDY.search(question.text))


def asks_for_a_finding(question: Question) -> bool:
    """Say whether "no" means that a finding is absent. For "Is the liver normal?" it means the opposite."""
    text = question.text
    return question.kind == "yes_no" and bool(_OF_A_FINDING.search(text)) and not _NEGATED.search(text)
