"""The default report labeller: model-written phrase lists with negation, matched clause by clause. Not CheXpert's."""

import re
from collections.abc import Iterator

VERSION = 1  # raise it with any change to what a report gets

_GAP = r"(?:(?!and\b|with\b)[\w-]+ ){0,4}?"  # a few words inside one statement


def _enlarged(thing: str) -> str:
    large = r"enlarge\w*|widen\w*"
    return rf"(?:{large}) (?:of )?(?:the )?(?:{thing})|(?:{thing}) {_GAP}(?:{large}|wide|large)"


PHRASES = {
    "Atelectasis": r"atelecta\w+|(?:lung|lobe|lobar) collapse|collapsed? (?:of )?(?:\w+ ){0,3}(?:lung|lobe)",
    "Cardiomegaly": "cardiomegaly|" + _enlarged(r"heart|cardiac(?: silhouette| shadow| contour)?"),
    "Consolidation": r"consolidat\w+",
    "Edema": r"(?<!tissue )o?edema|heart failure|chf|(?:vascular|pulmonary|venous) congestion"
    r"|(?:fluid|volume) overload",
    "Enlarged Cardiomediastinum": _enlarged(r"(?:cardio)?mediastin\w+"),
    "Fracture": r"fractur\w+|broken (?:ribs?|bones?|clavicle)",
    "Lung Lesion": r"nodul\w+|mass(?:es)?(?! effect)|(?:lung|pulmonary|cavitary) lesions?|tumou?rs?|neoplasms?"
    r"|carcinoma|cancer|metasta\w+",
    "Lung Opacity": r"opaci\w+|infiltrat\w+|air-? ?space disease|ground.glass",
    "Pleural Effusion": r"(?<!pericardial )effusions?|pleural fluid",
    "Pleural Other": r"pleural (?:thickening|plaques?|scar\w*|calcification\w*)|fibrothorax",
    "Pneumonia": r"(?:broncho)?pneumonias?|infection|infectious",
    "Pneumothorax": r"(?:hydro)?pneumothora(?:x|ces)",
    "Support Devices": r"tubes?|catheters?|picc|pacemaker|pacer|defibrillator|a?icd|stents?|port-a-cath|drains?"
    r"|(?:central|venous|arterial|jugular|subclavian) lines?|(?:support|medical) devices?",
}
_PHRASES = {label: re.compile(rf"\b(?:{phrases})\b") for label, phrases in PHRASES.items()}

# A comma does not end a denial ("no edema, effusion or mass"), but a new statement does.
_CLAUSE_END = re.compile(
    r"[;!?\n]|\.(?!\d)|\b(?:but|however|(?:al)?though|except|apart from|other than|aside from|whereas|while)\b"
    r"|(?:,|\band|\bwith) (?=there (?:is|are)\b|(?:mild|moderate|severe|small|persistent|stable|possible)\b(?! or\b))"
)
# These hold a word of denial, and deny no finding.
_NO_DENIAL = re.compile(
    r"\b(?:no|without|not) (?:\w+ ){0,2}?(?:chang|increas|decreas|improve|worsen|progress)\w*"
    r"|\b(?:cannot|can't|can not|not) (?:be )?(?:\w+ly )?(?:exclude|rule)\w*"
    r"|\b(?:not(?: yet| \w+ly)?|partial(?:ly)?|nearly|almost|incomplete(?:ly)?) resol\w+|\bnot only\b"
)
_BEFORE = re.compile(
    r"\b(?:no|not|\w+n't|without|neither|nor|(?:free|clear|absence|resolution|removal) of|negative for|resolved)\b"
)
_INSIDE = re.compile(r"\b(?:no|not|\w+n't|without)\b")
_AFTER = re.compile(
    r"\b(?:absent|resolved|removed|cleared|ruled out|excluded|(?:not|no longer|\w+n't) (?:\w+ly )?(?:seen|present"
    r"|identified|visible|visuali[sz]ed|evident|demonstrated|observed|detected|noted|appreciated))\b"
    r"|:[ *]*(?:none|no|negative)\b"
)
_OWN_VERB = re.compile(r"\b(?:is|are|was|were|has|have|remains?|persists?)\b.*(?:,|\band\b)|(?:,|\band) the\b|\bwith\b")
_REACH = 200  # characters, so that an endless clause takes linear time


def findings(report: str) -> set[str]:
    """A hedge ("possible", "cannot exclude") counts as a finding."""
    return {
        label
        for clause in _clauses(report)
        for label, pattern in _PHRASES.items()
        if any(not _denied(clause, mention) for mention in pattern.finditer(clause))
    }


def _clauses(report: str) -> Iterator[str]:
    text = re.sub(r"[^\S\n]+", " ", report.lower().replace("’", "'"))
    # The items of a list carry on the denial that opens it.
    text = re.sub(r"(?m)^(.*\b(?:no|without|negative for)\b[^\n.]{0,60}:)((?:\n ?[-*•] .*)+)", _joined, text)
    for clause in _CLAUSE_END.split(text):
        yield _NO_DENIAL.sub("still", clause)


def _joined(listing: re.Match[str]) -> str:
    return listing[1] + listing[2].replace("\n", ",")


def _denied(clause: str, mention: re.Match[str]) -> bool:
    before = clause[max(0, mention.start() - _REACH) : mention.start()]
    after = clause[mention.end() : mention.end() + _REACH]
    if _BEFORE.search(before) or _INSIDE.search(mention[0]):
        return True
    denial = _AFTER.search(after)  # it is this mention's, unless another statement comes first
    return bool(denial and not _OWN_VERB.search(after[: denial.start()]))
