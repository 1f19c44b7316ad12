"""Whether a flagged place is the true one, by a judge."""

from medrepro.answers.objects import as_bool, last_object
from medrepro.calls import shapes
from medrepro.calls.types import Message, Program, Request, Unusable
from medrepro.judges import base
from schemas.protocol import Judging
from stages.factcheck.checker import prompt
from stages.factcheck.texts import Item, Verdict

_SCHEMA = shapes.schema(shapes.record(same_error=shapes.BOOLEAN))


def same_error(item: Item, verdict: Verdict, judging: Judging, *, structured: bool) -> Program[base.Verdict]:
    sentence = "" if verdict.sentence_id is None else item.text.sentences[verdict.sentence_id]
    values = {"text": item.text, "gold": item.span, "sentence": sentence, "span": verdict.span}
    for attempt in range(judging.attempts):
        user = Message("user", (prompt(f"{item.text.language}/judge", **values, again=attempt > 0),))
        reply = yield Request((user,), judging.decoding, "judge", attempt, schema=_SCHEMA if structured else None)
        cut = reply.finish_reason == "length"
        if found := last_object(reply.text, lambda found: as_bool(found.get("same_error")) is not None, truncated=cut):
            same = bool(as_bool(found["same_error"]))
            return base.Verdict(same, "the same error" if same else "another error")
    raise Unusable(f"the judge gave no readable verdict in {judging.attempts} attempts")
