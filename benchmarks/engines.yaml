# One model on four engines, greedy. It needs vllm and ray. Start the server:
#   python -m vllm.entrypoints.openai.api_server --model HuggingFaceTB/SmolVLM-256M-Instruct --served-model-name smolvlm \
#     --host 127.0.0.1 --port 8000 --dtype float32 --max-model-len 512 --enforce-eager --skip-mm-profiling \
#     --no-enable-chunked-prefill --mm-processor-kwargs '{"do_image_splitting": false, "size": {"longest_edge": 512}}'
# Once it listens:
#   cp benchmarks/engines.yaml params.yaml && medrepro run && python -m benchmarks.agreement
row_remote: ""
datasets:
  dicom-sample: {source: dicom-sample}

models:
  transformers: &smolvlm
    engine: transformers
    id: HuggingFaceTB/SmolVLM-256M-Instruct
    sha256: 74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e
    dtype: float32
    processor: {do_image_splitting: false, size: {longest_edge: 512}}
  vllm:
    <<: *smolvlm
    engine: vllm
    options: {max_model_len: 512, enforce_eager: true, skip_mm_profiling: true, enable_chunked_prefill: false}
  served:
    engine: openai
    id: smolvlm
    base_url: http://127.0.0.1:8000/v1
    server: vllm
    version: "74dea590"
  ray:
    <<: *smolvlm
    replicas: 2
    # The same processing in other words. With an equal entry, it would be handed the first model's stored replies.
    processor: {do_image_splitting: false, size: {longest_edge: 512}, do_resize: true}
  nli:
    engine: nli
    id: cross-encoder/nli-deberta-v3-small
    sha256: ebc79588dd73ccfb6a3f6078519cfbf512c5305384c5ea1845bc71cd32216e86

stagewise:
  models: [transformers, vllm, served, ray]
  datasets: [dicom-sample]
  reference: transformers
  judge: nli
  limit: 12
  trace_format: sections
  generation: {temperature: 0, attempts: 1}

detection: {models: [], datasets: []}
traps: {models: [], datasets: []}
factcheck: {models: [], datasets: []}
dialogue: {models: [], datasets: []}
agents: {models: [], datasets: []}
