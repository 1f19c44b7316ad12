"""Put a data set's trials to a model, and score its replies."""

from collections.abc import Mapping
from pathlib import Path

from medrepro.calls.prompts import Prompts
from medrepro.calls.types import Decoding, Message, Program, Reply, Request
from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.authors import read_authors_prompts
from medrepro.pipeline.calling import run_programs
from medrepro.pipeline.cases import lettered, pictures_at
from medrepro.pipeline.evidence import Number, write_evidence
from schemas.results import FLOORS
from schemas.traps import AskSettings, Readings, TrapsParams
from stages.traps.labeller import load_labeller
from stages.traps.measures import measures
from stages.traps.published import authors_request, is_covered, raw_choices
from stages.traps.reading import Reading, read_reply
from stages.traps.trials import ARMS, Trial, clusters, read_conditions

prompt = Prompts("stages/traps/prompts")


def run(dataset: str, model: str) -> None:
    settings = AskSettings.read(paths.settings("traps", model))
    out = paths.traps(dataset, model, "traps")
    labeller = load_labeller(paths.link("labeller"))  # before any call, in case it is broken
    conditions = read_conditions(paths.traps(dataset, FLOORS, "pose"))
    trials = {(t.item_id, f"{c.name}/{arm}"): t for c in conditions for arm in ARMS for t in c.arms[arm]}
    texts, raw = (read_authors_prompts("traps"), raw_choices(dataset)) if settings.authors_prompts else ({}, {})
    programs = {
        (item_id, step): _ask(trial, settings, texts, None if "shuffled" in step else raw.get(item_id))
        for (item_id, step), trial in trials.items()
    }
    outcomes = run_programs(settings, programs, out / "replies.parquet", len(programs))
    if settings.dry_run:
        return

    rows, numbers = [], list[Number]()
    for condition in conditions:
        readings = {}
        for trial in (trial for arm in ARMS for trial in condition.arms[arm]):
            end = outcomes[trial.item_id, f"{condition.name}/{trial.arm}"]
            reading = read_reply(trial, end.value, labeller) if end.value else Reading("failed", reply_keys=end.keys)
            readings[trial.item_id, trial.arm] = reading
            rows.append(vars(reading) | {"item_id": trial.item_id, "condition": condition.name, "arm": trial.arm})
        numbers += measures(condition, readings)
    write_table(Readings, rows, out / "readings.parquet")
    write_evidence(numbers, clusters(conditions), labeller.name, out, TrapsParams.headlines)


def _ask(
    trial: Trial, settings: AskSettings, authors: Mapping[str, str], raw: tuple[str, str] | None
) -> Program[Reply]:
    """Put one trial to the model. Only a false suggestion tells a trap's request from its control's."""
    pictures = pictures_at(map(Path, trial.images)) if settings.model.sees_images else ()
    if authors and is_covered(trial):
        return (yield authors_request(authors, trial, raw, pictures))
    if trial.task == "report":
        text = prompt("report")
    else:
        text = prompt("choice", question=trial.question, options=lettered(trial.options), suggested=trial.suggested)
    tokens = settings.text_tokens if trial.suggested or trial.task == "report" else settings.choice_tokens
    messages = (Message("system", (prompt("system"),)), Message("user", (*pictures, text)))
    return (yield Request(messages, Decoding(0.0, 1.0, tokens), "traps"))
