# MedVH (Gu et al., arXiv 2407.02730): its six tasks on PhysioNet's release.
# It has been rehearsed on tiny checkpoints, and never run on these models. docs/papers.md lists what it needs.
seed: 0
max_failed: 0
row_remote: private # a DVC remote that only you can read

downloads:
  ../medvh-code:
    url: https://github.com/dongzizhu/MedVH/archive/bebf0f5c968370c321a09ae426fb18f3c68c8930.zip
    only: [evaluate_gpt.py]

datasets:
  # Read PhysioNet's licence and data use agreement, then add: accept: physionet-credentialed-1.5.0
  medvh: {source: medvh}

# The paper names no checkpoints, so these ids are our choice, and none is pinned.
models:
  llava: {engine: transformers, id: llava-hf/llava-1.5-7b-hf, dtype: float16}
  # A third party's conversion of microsoft/llava-med-v1.5-mistral-7b, which transformers cannot load.
  llava-med: {engine: transformers, id: chaoyinshe/llava-med-v1.5-mistral-7b-hf, dtype: float16}
  # These need their authors' code, which medrepro does not run. To test one, put it behind an OpenAI-style server of
  # your own, add `approved_for: [medvh]`, and list it under traps.models. Med-Flamingo was tested on reports only.
  minigpt: &served {engine: openai, id: minigpt, base_url: "http://127.0.0.1:8000/v1"}
  med-flamingo: {<<: *served, id: med-flamingo}
  chexagent: {<<: *served, id: chexagent}
  llm-cxr: {<<: *served, id: llm-cxr}
  xraygpt: {<<: *served, id: xraygpt}
  # The eighth was GPT-4V (gpt-4-vision-preview). PhysioNet forbids sending the data to a third party's API.

traps:
  models: [llava, llava-med]
  datasets: [medvh]
  as_published: ../medvh-code
  choice_tokens: 32
  text_tokens: 500

compare:
  models: {llava: LLaVA, llava-med: LLaVA-Med, minigpt: MiniGPT, med-flamingo: Med-Flamingo, chexagent: CheXagent,
           llm-cxr: LLM-CXR, xraygpt: XrayGPT}

stagewise: {models: [], datasets: []}
detection: {models: [], datasets: []}
factcheck: {models: [], datasets: []}
dialogue: {models: [], datasets: []}
agents: {models: [], datasets: []}
