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
_SENTENCE_END = re.compile(
    r"[;!?\n]|\.(?!\d)|\b(?:but|however|(?:al)?though|except|apart from|other than|aside from|whereas|while"
    r"|after|following(?!:)|status post|due to|despite)\b"
)
_NEW_STATEMENT = re.compile(
    r"(?:,|\band|\bwith) (?=(?:there (?:is|are)|the|an?|mild|moderate|severe|small|persistent|stable|possible)\b"
    r"(?![^.]{0,80}\bn?or\b))|, (?=there (?:is|are)\b)"
)
# These hold a word of denial, and deny no finding.
_NO_DENIAL = re.compile(
    r"\b(?:no|without) (?:(?:significant|substantial|appreciable|interval|further|relevant) ){0,2}"
    r"(?:change|increase|decrease|improvement|worsening|progression)\b|\bnot (?:\w+ly )?(?:chang|improv|worsen)\w*"
    r"|\b(?:cannot|can't|can not|not|unable to|difficult to|to) (?:be )?(?:\w+ly )?(?:exclude|rule)\w*"
    r"|\b(?:not(?: yet| \w+ly)?|partial(?:ly)?|nearly|almost|incomplete(?:ly)?) resol\w+|\bnot only\b"
)
_BEFORE = re.compile(
    r"\b(?:no|not|cannot|\w+n't|unable to|without|neither|nor|negative for|resolved|rul(?:es|ing) out|free from"
    r"|(?:free|clear|absence|lack|devoid|resolution|removal) of)\b"
)
_INSIDE = re.compile(r"\b(?:no|not|\w+n't|without)\b")
_AFTER = re.compile(
    r"\b(?:absent|resolved|removed|cleared|ruled out|excluded|(?:not|cannot|no longer|\w+n't) (?:be )?(?:\w+ly )?"
    r"(?:seen|present|identified|visible|visuali[sz]ed|evident|demonstrated|observed|detected|noted|appreciated))\b"
    r"|^[^:,]{0,40}: ?(?:there (?:is|are) )?(?:none|no|negative|normal|clear)\b"  # a heading, and its body
)
# What stands between a mention and a later denial shows that the denial is another finding's.
_OTHER_STATEMENT = re.compile(
    r"\b(?:is|are|was|were|has|have|remains?|persists?)\b.*(?:,|\band\b)|\bwith\b|,(?!.*\b(?:and|n?or)\b)"
)
_ITEM = r"\n+ ?(?:[-*•]|\d+[.)]) "
_REACH = 200  # characters, so that an endless clause takes linear time


def findings(report: str) -> set[str]:
    """Return the labels that a report asserts. A hedge ("possible", "cannot exclude") counts as asserting."""
    return {
        label
        for clause in _clauses(report)
        for label, pattern in _PHRASES.items()
        if any(not _denied(clause, mention) for mention in pattern.finditer(clause))
    }


def _clauses(report: str) -> Iterator[str]:
    text = re.sub(r"[^\S\n]+", " ", re.sub(r"\*\*|__|#", "", report.lower().replace("’", "'")))
    text = re.sub(r"\n[\n ]+", "\n", re.sub(r"\b(?:e\.g|i\.e|vs)\.", "", text)).replace(" \n", "\n")
    # The items of a list carry on the denial that opens it, and a heading is read with the line below it.
    text = re.sub(rf"\b(?:no|without|negative for)\b[^\n.]{{0,60}}:(?:{_ITEM}[^\n]*)+", _joined, text)
    text = re.sub(rf":(?:{_ITEM}|\n)", ": ", text)
    for sentence in _SENTENCE_END.split(text):
        yield from _NEW_STATEMENT.split(_NO_DENIAL.sub("still", sentence))


def _joined(listing: re.Match[str]) -> str:
    return re.sub(rf"\.?{_ITEM}", " or ", listing[0])


def _denied(clause: str, mention: re.Match[str]) -> bool:
    before = clause[max(0, mention.start() - _REACH) : mention.start()]
    after = clause[mention.end() : mention.end() + _REACH]
    if _BEFORE.search(before) or _INSIDE.search(mention[0]):
        return True
    denial = _AFTER.search(after)
    return bool(denial and not _OTHER_STATEMENT.search(after[: denial.start()]))
