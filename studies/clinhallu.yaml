# ClinHallu (Yang et al., arXiv 2606.14697), as its authors' code runs it, against their references.
# It has been rehearsed on tiny checkpoints and mock servers, and never run on these models. docs/papers.md lists what it
# needs. Fetch the references with this command, in the study's folder. Read the script first: it is the authors'.
#   hf download Alibaba-DAMO-Academy/ClinHallu --repo-type dataset --local-dir ../clinhallu && python ../clinhallu/import_hf_to_results.py --hf-dir ../clinhallu --output-root ../clinhallu/results
seed: 0
max_failed: 0
row_remote: ""

downloads:
  ../clinhallu-code:
    url: https://github.com/alibaba-damo-academy/ClinHallu/archive/560e3ff5203180dab70a0783ef9d313c7401b8ce.zip
    only: [prompts, LICENSE]

datasets:
  vqa-rad: {source: vqa-rad}
  pathvqa: {source: pathvqa}
  medframeqa: {source: medframeqa}
  medxpertqa: {source: medxpertqa}

# None is pinned, as we could check no pin. The first run records each commit, and the report asks you to put it under
# `revision`; give each hosted model a `version`, such as the date.
models:
  qwen3-vl-flash: &dashscope
    engine: openai
    server: dashscope
    id: qwen3-vl-flash
    base_url: https://dashscope-intl.aliyuncs.com/compatible-mode/v1
    api_key_env: DASHSCOPE_API_KEY
    extra_body: {enable_thinking: false}
  qwen3-vl-plus: {<<: *dashscope, id: qwen3-vl-plus}
  gemini-3-flash:
    engine: openai
    server: gemini
    id: gemini-3-flash-preview
    base_url: https://generativelanguage.googleapis.com/v1beta/openai
    api_key_env: GEMINI_API_KEY
  qwen2.5-vl-7b: &vllm {engine: vllm, id: Qwen/Qwen2.5-VL-7B-Instruct, context: 65536}
  qwen3-vl-8b: {<<: *vllm, id: Qwen/Qwen3-VL-8B-Instruct}
  qwen3-vl-32b: {<<: *vllm, id: Qwen/Qwen3-VL-32B-Instruct, tensor_parallel: 2}
  lingshu-7b: {<<: *vllm, id: lingshu-medical-mllm/Lingshu-7B}
  medgemma-4b: {<<: *vllm, id: google/medgemma-4b-it}
  # The paper's checkpoint brings its own code, which medrepro does not run. vLLM takes all of a GPU's memory, so serve it
  # on a GPU of its own, or only while its two stages run: docs/papers.md has the commands.
  internvl3.5-8b:
    {engine: openai, server: vllm, id: OpenGVLab/InternVL3_5-8B-Instruct, base_url: "http://127.0.0.1:8000/v1", start_later: true}
  qwen3.5-4b: {<<: *vllm, id: Qwen/Qwen3.5-4B}
  qwen3.5-9b: {<<: *vllm, id: Qwen/Qwen3.5-9B}
  judge: {<<: *vllm, id: Qwen/Qwen3.5-27B, tensor_parallel: 2}
  qwen3.5-plus: {<<: *dashscope, id: qwen3.5-plus}

# The two whose figures we have. For the rest of the ablation, add entries with `variant: answer`, `v`, `k` and `vk`.
finetune:
  vkr-vqa-rad: {base: qwen3.5-9b, dataset: vqa-rad, variant: vkr}
  vkr-pathvqa: {base: qwen3.5-9b, dataset: pathvqa, variant: vkr}

stagewise:
  models: [qwen3-vl-flash, qwen3-vl-plus, gemini-3-flash, qwen2.5-vl-7b, qwen3-vl-8b, qwen3-vl-32b, lingshu-7b,
           medgemma-4b, internvl3.5-8b, qwen3.5-4b, qwen3.5-9b, vkr-vqa-rad, vkr-pathvqa]
  datasets: [vqa-rad, pathvqa, medframeqa, medxpertqa]
  reference: qwen3.5-plus # for the training traces alone
  judge: judge
  gold: # as the authors' import_hf_to_results.py lays them out
    vqa-rad: ../clinhallu/results/vqa-rad-test/gold/qwen3.5-plus/gold_cot.jsonl
    pathvqa: ../clinhallu/results/pathvqa-test/gold/qwen3.5-plus/gold_cot.jsonl
    medframeqa: ../clinhallu/results/medframeqa-test/gold/qwen3.5-plus/gold_cot.jsonl
    medxpertqa: ../clinhallu/results/medxpert-test/gold/qwen3.5-plus/gold_cot.jsonl
  as_published: ../clinhallu-code
  generation: {temperature: 0.7, top_p: 0.9, max_tokens: 4096, attempts: 51}
  judging: {temperature: 0.01, top_p: 0.9, max_tokens: 4096, attempts: 6}

detection: {models: [], datasets: []}
traps: {models: [], datasets: []}
factcheck: {models: [], datasets: []}
dialogue: {models: [], datasets: []}
agents: {models: [], datasets: []}
