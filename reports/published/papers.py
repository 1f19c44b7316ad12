"""What the papers say that they ran."""

from collections.abc import Callable
from dataclasses import dataclass, field

from reports.published import counterparts


@dataclass(frozen=True, kw_only=True)
class Paper:
    title: str
    file: str
    subject: Callable[[str, str, str], counterparts.Subject]  # of a row there, from its model, dataset and metric
    checkpoints: dict[str, str | None]  # each model's name in the paper, and the last part of its id where known
    items: dict[str, range]  # by source: how many were tested
    counted_by: str  # our number whose n is all the tested items. Fix, say, counts only some of them
    items_under: dict[str, range] = field(default_factory=dict)  # by condition, where that had another count
    as_published: dict[str, str] = field(default_factory=dict)  # our metrics, to those computed as its authors do
    always_listed: bool = True  # or only in a study that has one of its runs


# By the protocol that follows it.
PAPERS = {
    "qa": Paper(
        title="MIRAGE",
        file="mirage.csv",
        subject=counterparts.mirage,
        checkpoints=dict.fromkeys(["GPT-4 CoT", "GPT-4 MedRAG", "GPT-3.5 CoT", "GPT-3.5 MedRAG"]),
        items={
            "mmlu-med": range(1089, 1090),
            "medqa": range(1273, 1274),
            "medmcqa": range(4183, 4184),
            "pubmedqa": range(500, 501),
        },
        counted_by="baseline/accuracy",
        always_listed=False,
    ),
    "stagewise": Paper(
        title="ClinHallu",
        file="clinhallu.csv",
        subject=counterparts.clinhallu,
        checkpoints={
            "Qwen3-VL-Flash": "qwen3-vl-flash",
            "Qwen3-VL-Plus": "qwen3-vl-plus",
            "Gemini-3-Flash": "gemini-3-flash-preview",
            "Qwen2.5-VL-7B": "Qwen2.5-VL-7B-Instruct",
            "Qwen3-VL-8B": "Qwen3-VL-8B-Instruct",
            "Qwen3-VL-32B": "Qwen3-VL-32B-Instruct",
            "Lingshu-7B": "Lingshu-7B",
            "MedGemma-4B": "medgemma-4b-it",
            "InternVL3.5-8B": "InternVL3_5-8B-Instruct",
            "Qwen3.5-4B": "Qwen3.5-4B",
            "Qwen3.5-9B": "Qwen3.5-9B",
        },
        # From printed shares of 7,031, which leave the last two uncertain.
        items={
            "vqa-rad": range(337, 338),
            "pathvqa": range(3713, 3714),
            "medframeqa": range(1706, 1713),
            "medxpertqa": range(1269, 1276),
        },
        as_published={name: f"{name}_as_published" for name in ("accuracy", "delta_accuracy")},
        counted_by="baseline/accuracy",
    ),
    "detection": Paper(
        title="The Gut-VLM detector study",
        file="detectors.csv",
        subject=counterparts.detectors,
        checkpoints={
            "MedGemma-4B": "medgemma-4b-it",
            "MedGemma-27B": "medgemma-27b-it",
            "LLaVA-Med-7B": "llava-med-v1.5-mistral-7b-hf",
            "LLaVA-v1.6-7B": "llava-v1.6-mistral-7b-hf",
            "Lingshu-32B": "Lingshu-32B",
        },
        items={"gut-vlm": range(4392, 4393)},
        counted_by="answers/hallucination_rate",
    ),
    "traps": Paper(
        title="MedVH",
        file="medvh.csv",
        subject=counterparts.medvh,
        checkpoints={
            "GPT-4V": "gpt-4-vision-preview",
            **dict.fromkeys(["LLaVA", "MiniGPT", "LLaVA-Med", "Med-Flamingo", "LLM-CXR", "XrayGPT", "CheXagent"]),
        },
        items={"medvh": range(500, 501)},
        counted_by="{condition}/{metric}",
        as_published={name: f"{name}_first_char" for name in ("acc_h", "acc_b", "char")},
        items_under={"report": range(200, 201)},
    ),
    "factcheck": Paper(
        title="MedFact",
        file="medfact.csv",
        subject=counterparts.medfact,
        checkpoints={
            "XiaoYi": None,
            "Doubao-Seed-1.6-thinking": "Doubao-Seed-1.6-thinking",
            "DeepSeek-R1": "DeepSeek-R1",
        },
        items={"medfact": range(2116, 2117)},
        counted_by="{condition}/vc_f1",
    ),
}
CLINHALLU_JUDGE, CLINHALLU_REFERENCE = "Qwen3.5-27B", "qwen3.5-plus"
PROBE_LAYERS = {"MedGemma-4B": 9, "MedGemma-27B": 14, "LLaVA-Med-7B": 16, "LLaVA-v1.6-7B": 16, "Lingshu-32B": 32}
