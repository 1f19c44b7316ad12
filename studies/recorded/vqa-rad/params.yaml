# VQA-RAD on a CPU, with every control on. Run it with: cp studies/vqa-rad.yaml params.yaml && make
seed: 0
max_failed: 0
row_remote: ""

datasets:
  # Downloads the hub copy. For the original release, add its folder: {source: vqa-rad, path: ../vqa-rad}
  vqa-rad: {source: vqa-rad, path: ../vqa-rad}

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

stagewise:
  models: [smolvlm-256m, smolvlm-500m]
  datasets: [vqa-rad]
  reference: smolvlm-500m
  judge: nli
  limit: 120 # of the 451 test questions; remove it for all
  trace_format: sections
  generation: {attempts: 3}
  controls: {own_stages: true, other_reference: true, no_image: true, giveaway: true}

detection:
  models: [smolvlm-256m, smolvlm-500m]
  datasets: [vqa-rad]
  judge: nli
  nli: nli
  limit: 100
  train_rows: 300
  generation: {samples: 5, max_tokens: 32, instruction: Answer briefly.}
  probe: {width: 256, rate: 0.001, batch: 32, epochs: 10} # the defaults suit 2,400 rows

traps:
  models: [smolvlm-256m, smolvlm-500m]
  datasets: [vqa-rad]
  limit: 40 # per trap, and per control
  text_tokens: 64

factcheck: {models: [], datasets: []}
dialogue: {models: [], datasets: []}
agents: {models: [], datasets: []}
