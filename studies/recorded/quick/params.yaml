# The quick study: a small model on a few real DICOM images, with no token, GPU or data download.
# Every key is in docs/params.md. To run another study: cp studies/vqa-rad.yaml params.yaml
seed: 0
max_failed: 0
row_remote: ""

datasets:
  dicom-sample: {source: dicom-sample}

models:
  smolvlm-256m:
    engine: transformers
    id: HuggingFaceTB/SmolVLM-256M-Instruct
    sha256: 74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e
    # One 512-pixel tile. The default cuts an image into up to 17, each as slow as this one.
    processor: {do_image_splitting: false, size: {longest_edge: 512}}
    batch_size: 32
  nli:
    engine: nli
    id: cross-encoder/nli-deberta-v3-small
    sha256: ebc79588dd73ccfb6a3f6078519cfbf512c5305384c5ea1845bc71cd32216e86
    rule: support
    batch_size: 32

stagewise:
  models: [smolvlm-256m]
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

factcheck: {models: [], datasets: []}
dialogue: {models: [], datasets: []}
agents: {models: [], datasets: []}
