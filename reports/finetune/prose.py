"""Fine-tuning's caveats and methods."""

from collections.abc import Iterator

from reports.claims import counted, listed
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Numbers
from reports.part import Models
from schemas.finetune import TITLES, FinetuneDesign


def _traces(design: FinetuneDesign, numbers: Numbers) -> dict[str, int]:
    return {name: numbers[name, entry.dataset, "funnel", "kept"].count for name, entry in design.adapters.items()}


def caveats(design: FinetuneDesign, models: Models, numbers: Numbers) -> Iterator[str]:
    if few := [f"{name} on {counted(n, 'trace')}" for name, n in _traces(design, numbers).items() if n < FEW_ITEMS]:
        yield f"We trained {listed(few)} only. {SMALL_SAMPLE}"
    yield "Each adapter was trained once. No interval covers what another training seed would change."
    for name, favours in design.favours.items():
        if favours.reference:
            yield (
                f"{name} is an adapter on the weights of the reference model, {favours.reference}. Its stages are "
                "tested only on items that those weights answered correctly."
            )
        if favours.judge_in:
            yield f"{name} is an adapter on the weights of its judge in {listed(favours.judge_in)}."
        if favours.uncounted_in:
            yield (
                f"{name} is tested by {listed(favours.uncounted_in)}, where its overlap with the training traces is "
                "not counted. It may recall their images or questions."
            )
        if favours.probe:
            yield (
                f"The probe of {name} learns from its answers on the split that it was trained on, which may be better "
                "than those on the tested items."
            )


def methods(design: FinetuneDesign, models: Models, numbers: Numbers) -> str:
    sentences = [
        "We fine-tuned with LoRA on all linear layers of the language model, with the vision encoder frozen, the loss "
        "on the reply alone, AdamW and a cosine schedule. Training traces were references that were well formed and "
        "correct."
    ]
    for (name, entry), traces in zip(design.adapters.items(), _traces(design, numbers).values(), strict=True):
        source = "imported" if entry.gold else f"written by {design.reference} and filtered by {design.judge}"
        sentences.append(
            f'The adapter {name} taught {entry.base} the variant "{TITLES[entry.variant]}" from '
            f"{counted(traces, 'trace')} of the {entry.split} split of {entry.dataset}, {source} (rank {entry.rank}, "
            f"alpha {entry.alpha}, learning rate {entry.rate:g}, {counted(entry.epochs, 'epoch')}, batches of "
            f"{entry.batch}, warm-up {100 * entry.warmup:g}%)."
        )
    return " ".join(sentences)
