"""The questions with what a reply was held against, for a listing of the items behind a number."""

from medrepro.pipeline.questions import Asked, Listed, of_data_set
from schemas.stagewise import STAGE_RATES
from stages.stagewise.tracing import kept_references


def questions(listed: Listed) -> dict[str, Asked]:
    """Give the true answer or, for a stage's hallucination rate, the reference's stage."""
    found = of_data_set(listed)
    for stage in (stage for stage, (_, rate) in STAGE_RATES.items() if rate == listed.metric.partition(".")[0]):
        references = kept_references(listed.dataset)
        return {item_id: found[item_id]._replace(truth=trace.text(stage)) for item_id, trace in references.items()}
    return found
