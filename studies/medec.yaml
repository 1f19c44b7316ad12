# The MedFact protocol on MEDEC-MS: all seven strategies, with a small model on a CPU. It downloads 2.5 MB of data.
# Its figures are not MedFact's, and cannot be compared with them. docs/factcheck.md explains it.
seed: 0
max_failed: 0
row_remote: ""

datasets:
  medec-ms: {source: medec-ms}

models:
  smollm2-135m:
    engine: transformers
    id: HuggingFaceTB/SmolLM2-135M-Instruct
    sha256: 5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c
    vision: false

factcheck:
  models: [smollm2-135m]
  datasets: [medec-ms]
  limit: 20 # of 597
  structured: true # or so small a model gives few readable verdicts
  # Far below the defaults, for the sake of time.
  pool_limit: 24
  answer_tokens: 96
  reasoning_tokens: 64

stagewise: {models: [], datasets: []}
detection: {models: [], datasets: []}
traps: {models: [], datasets: []}
dialogue: {models: [], datasets: []}
agents: {models: [], datasets: []}
