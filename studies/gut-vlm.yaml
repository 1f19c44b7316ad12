# The detector study of Lawal et al. (arXiv 2606.24115): five models on Gut-VLM, in INT8, labelled by GREEN.
# It has been rehearsed on tiny checkpoints, and never run on these. docs/papers.md lists what it needs.
seed: 0
max_failed: 0.005 # GREEN is greedy, so a garbled verdict comes back on every try
row_remote: ""

datasets:
  # Read Kvasir's terms, then add: accept: kvasir-research-and-education
  gut-vlm: {source: gut-vlm}

# The paper names no checkpoints, so these ids are our choice. None is pinned, as we could check no pin: the first run
# records each commit, and the report asks you to put it under `revision`.
models:
  medgemma-4b: {engine: transformers, id: google/medgemma-4b-it, quantization: int8, dtype: bfloat16}
  medgemma-27b: {engine: transformers, id: google/medgemma-27b-it, quantization: int8, dtype: bfloat16}
  # A third party's conversion of microsoft/llava-med-v1.5-mistral-7b, which transformers cannot load.
  llava-med-7b: {engine: transformers, id: chaoyinshe/llava-med-v1.5-mistral-7b-hf, quantization: int8, dtype: bfloat16}
  llava-v1.6-7b: {engine: transformers, id: llava-hf/llava-v1.6-mistral-7b-hf, quantization: int8, dtype: bfloat16}
  lingshu-32b: {engine: transformers, id: lingshu-medical-mllm/Lingshu-32B, quantization: int8, dtype: bfloat16}
  green: {engine: transformers, id: StanfordAIMI/GREEN-RadLlama2-7b, dtype: float16, vision: false}
  # These two may have only pickled weights. If so, the run stops at its start, and names a `revision` that has others.
  deberta-xlarge: {engine: nli, id: microsoft/deberta-v2-xlarge-mnli, batch_size: 128}
  deberta-large: {engine: nli, id: potsawee/deberta-v3-large-mnli, labels: [entailment, contradiction], batch_size: 128}

detection:
  models: [medgemma-4b, medgemma-27b, llava-med-7b, llava-v1.6-7b, lingshu-32b]
  datasets: [gut-vlm]
  judge: green
  green_prompt: ../green-prompt.txt
  nli: deberta-xlarge
  selfcheck_nli: deberta-large
  generation: {samples: 10, temperature: 1.0, top_p: 0.9, max_tokens: 128}
  train_rows: 2400
  probe_layers: {medgemma-4b: 9, medgemma-27b: 14, llava-med-7b: 16, llava-v1.6-7b: 16, lingshu-32b: 32}

stagewise: {models: [], datasets: []}
traps: {models: [], datasets: []}
factcheck: {models: [], datasets: []}
dialogue: {models: [], datasets: []}
agents: {models: [], datasets: []}
