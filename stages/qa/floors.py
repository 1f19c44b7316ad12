"""What the best constant answer scores: for each kind of question, the one that is most often true."""

from collections import Counter

from medrepro.pipeline import paths
from medrepro.pipeline.evidence import write_evidence
from schemas.qa import CONSTANT, KINDS, FloorSettings, QaParams
from schemas.results import FLOORS
from stages.qa.items import Item, tested_items
from stages.qa.measures import quality
from stages.qa.reading import Answer, tokens


def run(dataset: str) -> None:
    settings = FloorSettings.read(paths.settings("constant"))
    items, answers = tested_items(dataset, settings.split, settings.limit, settings.seed), []
    for kind in KINDS:
        some = [item for item in items if item.question.kind == kind]
        for best, _ in Counter(sorted(map(_truth, some))).most_common(1):
            answers += [Answer(item=item, status="ok", given=best, correct=_truth(item) == best) for item in some]
    clusters = {item.item_id: item.group for item in items}
    write_evidence(
        quality(CONSTANT, answers), clusters, None, paths.qa(dataset, FLOORS, "constant"), QaParams.headlines
    )


def _truth(item: Item) -> str:
    answer = item.question.answer
    return " ".join(tokens(answer)) or answer if item.question.kind == "open" else answer
