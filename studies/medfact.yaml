# MedFact (He et al., arXiv 2509.12440), on your own copy of its data. It has been rehearsed on a mock server;
# we have never seen that data. docs/factcheck.md says what to fill in.
seed: 0
max_failed: 0
row_remote: ""

datasets:
  medfact:
    source: medfact
    path: ../MedFact/medfact.json # your file, in a folder of its own
    # These headings are placeholders. A wrong one stops `ingest`, which lists those that it found.
    columns:
      text: text
      label: label
      error_values: [REPLACE-ME] # the labels that mean "has an error"; see for yourself which they are
      span: span
      correction: correction
      error_type: error_type
      specialty: specialty
      style: style
      difficulty: difficulty

# One of the paper's models, behind a server of your own. It is not pinned.
models:
  deepseek-r1: {engine: openai, id: deepseek-ai/DeepSeek-R1, base_url: "http://127.0.0.1:8000/v1", server: vllm, vision: false}

factcheck:
  models: [deepseek-r1]
  datasets: [medfact]
  # Add medprompt if your file has a pool (`columns.split`), and rag with `corpus: {medfact: <file>}`.
  strategies: [zero_shot, cot, mad, mdagents, budget_forcing]
  answer_tokens: 8192 # it thinks before every answer
  reasoning_tokens: 8192
  budget_tokens: 40960 # or one long thought would leave nothing for the waits
  # The paper had GPT-4o judge the spans. To use a judge: `matcher: judge`, and `judge: <a model above>`.

stagewise: {models: [], datasets: []}
detection: {models: [], datasets: []}
traps: {models: [], datasets: []}
dialogue: {models: [], datasets: []}
agents: {models: [], datasets: []}
