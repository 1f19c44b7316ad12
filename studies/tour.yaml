# Every protocol, on the data that comes with the install and small real models. It shows the methods, and no more.
# It holds the quick study, so that study's replies are used again. Run it with: cp studies/tour.yaml params.yaml && make
seed: 0
max_failed: 0
row_remote: ""

datasets:
  dicom-sample: {source: dicom-sample}
  # These are model-written, and no clinician has checked them.
  text-sample: {source: text-sample}
  case-sample: {source: case-sample}
  study-sample: {source: study-sample}
  request-sample: {source: request-sample}

models:
  smolvlm-256m:
    engine: transformers
    id: HuggingFaceTB/SmolVLM-256M-Instruct
    sha256: 74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e
    # One 512-pixel tile. The default cuts an image into up to 17, each as slow as this one.
    processor: {do_image_splitting: false, size: {longest_edge: 512}}
    batch_size: 32
  smollm2-135m:
    engine: transformers
    id: HuggingFaceTB/SmolLM2-135M-Instruct
    sha256: 5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c
    vision: false
  nli:
    engine: nli
    id: cross-encoder/nli-deberta-v3-small
    sha256: ebc79588dd73ccfb6a3f6078519cfbf512c5305384c5ea1845bc71cd32216e86
    rule: support
    batch_size: 32

finetune:
  smolvlm-256m-vkr: {base: smolvlm-256m, dataset: dicom-sample, variant: vkr, epochs: 2, batch: 2, rate: 0.0005}

stagewise:
  models: [smolvlm-256m, smolvlm-256m-vkr]
  datasets: [dicom-sample]
  reference: smolvlm-256m
  judge: nli
  limit: 12
  trace_format: sections
  generation: {attempts: 3}
  controls: {own_stages: false, other_reference: false, no_image: false, giveaway: false}

detection:
  models: [smolvlm-256m]
  datasets: [dicom-sample]
  judge: nli
  nli: nli
  limit: 24
  generation: {samples: 3, max_tokens: 12, instruction: Answer briefly.}
  probe: {width: 256, rate: 0.001, epochs: 20, folds: 3} # the defaults suit 2,400 rows, and this has 14

traps:
  models: [smolvlm-256m]
  datasets: [dicom-sample]
  limit: 8
  choice_tokens: 12
  text_tokens: 32

factcheck:
  models: [smollm2-135m]
  datasets: [text-sample]
  limit: 4
  structured: true
  answer_tokens: 96
  reasoning_tokens: 32
  examples: 2
  votes: 3
  rounds: 2
  waits: [0, 1]

dialogue:
  models: [smollm2-135m]
  datasets: [case-sample]
  limit: 2
  structured: true

agents:
  models: [smollm2-135m]
  datasets: [case-sample, study-sample, request-sample]
  limit: 2
  structured: true
  max_tokens: 512
  memory: 2000
