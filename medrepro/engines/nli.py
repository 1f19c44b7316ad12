"""`engine: nli`. A request holds a premise and a hypothesis; the reply is each label's probability, as JSON."""

import json
from collections.abc import Iterator, Sequence

from transformers import AutoModelForSequenceClassification, AutoTokenizer

from medrepro.calls.types import Call, Reply
from medrepro.engines.checkpoint import load_part
from medrepro.engines.entry import NLI_LABELS, Model
from medrepro.engines.torch_model import TorchEngine, load_network
from medrepro.errors import MedreproError


class NliEngine(TorchEngine):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._tokenizer = load_part(AutoTokenizer, model, self.folder)
        self._network = load_network(AutoModelForSequenceClassification, model, self.folder, self.device)
        config = self._network.config
        self.class_names = class_names(model, [config.id2label[index].lower() for index in range(config.num_labels)])
        self._limit = min(self._tokenizer.model_max_length, config.max_position_embeddings)

    def run_batch(self, calls: Sequence[Call]) -> Iterator[Reply]:
        premises, hypotheses = zip(*(call.request.messages[0].parts for call in calls), strict=True)
        inputs = self._tokenizer(
            list(premises), list(hypotheses), padding=True, split_special_tokens=True, return_tensors="pt"
        )
        lengths = inputs["attention_mask"].sum(dim=1).tolist()
        if max(lengths) > self._limit:  # cutting the text could change the verdict unseen
            raise ValueError(f"the pair has {max(lengths)} tokens and the NLI model reads {self._limit}")
        probabilities = self._network(**inputs.to(self.device)).logits.cpu().double().softmax(dim=-1).tolist()
        for call, length, row in zip(calls, lengths, probabilities, strict=True):
            # Significant digits: where one label takes nearly all, the ratio of the others still matters.
            scores = {label: float(f"{p:.6g}") for label, p in zip(self.class_names, row, strict=True)}
            yield self.reply(call, json.dumps(scores, sort_keys=True, allow_nan=False), "stop", length, 0)


def class_names(model: Model, own: list[str]) -> list[str]:
    """The entry may name classes that the checkpoint leaves unnamed, but not move one that it names."""
    labels = model.labels or own
    if len(labels) != len(own) or any(old in labels and old != new for old, new in zip(own, labels, strict=True)):
        raise MedreproError(f"models.{model.name}.labels is {labels}, but {model.id} has the labels {own}.")
    if not NLI_LABELS.issubset(labels):
        raise MedreproError(
            f"models.{model.name}: {model.id} has the labels {own}. An NLI model needs 'entailment' and "
            "'contradiction'. If it has them under other names, list its classes in order under `labels`."
        )
    return labels
