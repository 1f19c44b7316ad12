# One adapter on VQA-RAD, trained on a CPU and diagnosed beside its base. docs/finetuning.md explains it.
seed: 0
max_failed: 0
row_remote: ""

datasets:
  # Downloads the hub copy. For the original release, add its folder: {source: vqa-rad, path: ../vqa-rad}
  vqa-rad: {source: vqa-rad}

models:
  smolvlm-256m:
    engine: transformers
    id: HuggingFaceTB/SmolVLM-256M-Instruct
    sha256: 74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e
    processor: {do_image_splitting: false, size: {longest_edge: 512}}
    batch_size: 32
  smolvlm-500m:
    engine: transformers
    id: HuggingFaceTB/SmolVLM-500M-Instruct
    sha256: d05b567eeaf534e83d375551f068ed57b5f52d37c657197f644af5ef9db091a2
    processor: {do_image_splitting: false, size: {longest_edge: 512}}
    batch_size: 32
  nli:
    engine: nli
    id: cross-encoder/nli-deberta-v3-small
    sha256: ebc79588dd73ccfb6a3f6078519cfbf512c5305384c5ea1845bc71cd32216e86
    batch_size: 32

finetune:
  # With so few traces, a smaller batch and a higher rate than the paper's.
  smolvlm-256m-vkr: {base: smolvlm-256m, dataset: vqa-rad, variant: vkr, limit: 120, epochs: 1, batch: 4, rate: 0.0005}

stagewise:
  models: [smolvlm-256m, smolvlm-256m-vkr]
  datasets: [vqa-rad]
  reference: smolvlm-500m
  judge: nli
  limit: 120
  trace_format: sections
  generation: {attempts: 3}

detection: {models: [], datasets: []}
traps: {models: [], datasets: []}
factcheck: {models: [], datasets: []}
dialogue: {models: [], datasets: []}
agents: {models: [], datasets: []}
