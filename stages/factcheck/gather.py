"""What every model gets alike: the texts under test, their passages and the pool; and the floors."""

from medrepro.errors import MedreproError
from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.cases import text_split
from medrepro.pipeline.evidence import write_evidence
from medrepro.retrieval import Index
from schemas.factcheck import Gathered, GatherSettings
from schemas.results import FLOORS
from stages.factcheck.corpus import distinct, pool_corpus, read_corpus
from stages.factcheck.leaks import refuse_leaks
from stages.factcheck.matching import rule_for
from stages.factcheck.measures import floors
from stages.factcheck.texts import Item, item_of


def run(dataset: str) -> None:
    settings, out = GatherSettings.read(paths.settings("gather")), paths.factcheck(dataset, FLOORS, "gather")
    tested = list(map(item_of, text_split(dataset, settings.split, settings.seed, key="factcheck.split")))
    tested = tested[: settings.limit]
    rule = rule_for(tested, settings.matcher)

    pool = [] if settings.pool_limit == 0 else _pool(dataset, settings, "medprompt")[: settings.pool_limit]
    # An example comes with the model's correction, so its corrected form counts too.
    shown = {item.item_id: item.text.body for item in pool}
    shown |= {f"{item.item_id} as corrected": item.corrected_text for item in pool if item.corrected_text}
    refuse_leaks(tested, shown, f"The {settings.pool_split} split of {dataset}")
    corpus = _corpus(dataset, settings, tested) if settings.passages else {}
    index = Index(corpus)
    rows = [{"item_id": item.item_id, "use": "pool", "passage_ids": [], "passages": []} for item in pool]
    for item in tested:
        ids = index.top(item.text.body, settings.passages)
        rows.append({"item_id": item.item_id, "use": "test", "passage_ids": ids, "passages": [corpus[n] for n in ids]})
    write_table(Gathered, rows, out / "gathered.parquet")
    write_evidence(floors(tested, rule), {item.item_id: item.group for item in tested}, rule, out)


def _pool(dataset: str, settings: GatherSettings, strategy: str) -> list[Item]:
    try:
        return list(map(item_of, text_split(dataset, settings.pool_split, settings.seed, key="factcheck.pool_split")))
    except MedreproError as error:
        other = f", or name a file under factcheck.corpus.{dataset}" if strategy == "rag" else ""
        raise MedreproError(f"{error} Without a pool, leave {strategy} out of factcheck.strategies{other}.") from error


def _corpus(dataset: str, settings: GatherSettings, tested: list[Item]) -> dict[str, str]:
    if (link := paths.link("corpus", dataset)).is_file():
        what, passages = f"factcheck.corpus.{dataset}", read_corpus(link.resolve())
    else:
        what, passages = f"The {settings.pool_split} split of {dataset}", pool_corpus(_pool(dataset, settings, "rag"))
    if not passages:
        raise MedreproError(f"{what} holds no correct text for rag to retrieve.")
    refuse_leaks(tested, passages, what)
    return distinct(passages)
