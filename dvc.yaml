# `medrepro run` writes medrepro's stages into this file, and keeps any that you add.
# `check` turns params.yaml into each stage's settings (artifacts/config), the hashes of the code that it runs
# (artifacts/code), and links to your files (.sources). Outputs that hold rows of a data set go to `row_remote`.
vars:
  - finetune: {} # params.yaml may add to it
stages:
  check:
    cmd: command -v medrepro >/dev/null || echo 'Activate the environment that medrepro is installed in.' >&2; python -m medrepro stage check
    deps:
      - params.yaml
      - prompts
    outs:
      - artifacts/config:
          cache: false
      - artifacts/adapters/_README:
          cache: false
      - .sources/README:
          cache: false
      - .replies/README:
          cache: false
      - artifacts/code
      - .sources/code-medrepro:
          cache: false
          persist: true
      - .sources/code-reports:
          cache: false
          persist: true
      - .sources/code-schemas:
          cache: false
          persist: true
      - .sources/code-stages:
          cache: false
          persist: true
      - .sources/own-code:
          cache: false
          persist: true
  ingest:
    foreach: ${datasets}
    do:
      cmd: python -m medrepro stage ingest ${key}
      deps:
        - artifacts/config/ingest-${key}.json
        - artifacts/code/ingest-${key}.json
        - .sources/data-${key}
      outs:
        - artifacts/data/${key}:
            remote: ${row_remote}
  reference:
    foreach: ${stagewise.datasets}
    do:
      cmd: python -m medrepro stage stagewise.reference ${item}
      deps:
        - artifacts/config/reference-${item}.json
        - artifacts/code/reference-${item}.json
        - artifacts/data/${item}
        - .sources/reference
        - .sources/adapter-reference
        - .sources/gold-${item}
      outs:
        - artifacts/runs/stagewise/${item}/references/reference:
            remote: ${row_remote}
  filter:
    foreach: ${stagewise.datasets}
    do:
      cmd: python -m medrepro stage stagewise.filter ${item}
      deps:
        - artifacts/config/filter.json
        - artifacts/code/filter.json
        - artifacts/data/${item}
        - .sources/judge
        - .sources/adapter-judge
        - artifacts/runs/stagewise/${item}/references/reference/drafts.parquet
      outs:
        - artifacts/runs/stagewise/${item}/references/filter:
            remote: ${row_remote}
  trace:
    matrix:
      dataset: ${stagewise.datasets}
      model: ${stagewise.models}
    cmd: python -m medrepro stage stagewise.trace ${item.dataset} ${item.model}
    deps:
      - artifacts/config/trace-${item.model}.json
      - artifacts/code/trace-${item.model}.json
      - artifacts/data/${item.dataset}
      - .sources/model-${item.model}
      - .sources/adapter-model-${item.model}
      - .sources/replies-${item.dataset}-${item.model}
      - artifacts/runs/stagewise/${item.dataset}/references/filter/kept.parquet
      - artifacts/runs/stagewise/${item.dataset}/references/reference/wordings.parquet
      - artifacts/adapters/${item.model}
    outs:
      - artifacts/runs/stagewise/${item.dataset}/${item.model}/trace:
          remote: ${row_remote}
  intervene:
    matrix:
      dataset: ${stagewise.datasets}
      model: ${stagewise.models}
    cmd: python -m medrepro stage stagewise.intervene ${item.dataset} ${item.model}
    deps:
      - artifacts/config/intervene-${item.model}.json
      - artifacts/code/intervene-${item.model}.json
      - artifacts/data/${item.dataset}
      - .sources/model-${item.model}
      - .sources/adapter-model-${item.model}
      - .sources/replies-${item.dataset}-${item.model}
      - artifacts/runs/stagewise/${item.dataset}/references/filter/kept.parquet
      - artifacts/runs/stagewise/${item.dataset}/references/reference/wordings.parquet
      - artifacts/runs/stagewise/${item.dataset}/${item.model}/trace
      - artifacts/adapters/${item.model}
    outs:
      - artifacts/runs/stagewise/${item.dataset}/${item.model}/intervene:
          remote: ${row_remote}
  judge:
    matrix:
      dataset: ${stagewise.datasets}
      model: ${stagewise.models}
    cmd: python -m medrepro stage stagewise.judge ${item.dataset} ${item.model}
    deps:
      - artifacts/config/judge.json
      - artifacts/code/judge.json
      - artifacts/data/${item.dataset}
      - .sources/replies-${item.dataset}-${item.model}
      - .sources/judge
      - .sources/adapter-judge
      - .sources/labels-${item.dataset}-${item.model}
      - artifacts/runs/stagewise/${item.dataset}/references/filter/kept.parquet
      - artifacts/runs/stagewise/${item.dataset}/references/reference/wordings.parquet
      - artifacts/runs/stagewise/${item.dataset}/${item.model}/trace
      - artifacts/runs/stagewise/${item.dataset}/${item.model}/intervene
      - artifacts/config/intervene-${item.model}.json
      - artifacts/adapters/${item.model}
    outs:
      - artifacts/runs/stagewise/${item.dataset}/${item.model}/judge:
          remote: ${row_remote}
  train-reference:
    foreach: ${finetune}
    do:
      cmd: python -m medrepro stage stagewise.tuning.reference ${item.dataset} ${key}
      deps:
        - artifacts/config/train-reference-${key}.json
        - artifacts/code/train-reference-${key}.json
        - artifacts/data/${item.dataset}
        - .sources/reference
        - .sources/adapter-reference
        - .sources/train-gold-${key}
      outs:
        - artifacts/runs/finetune/${item.dataset}/${key}/train-reference:
            remote: ${row_remote}
  train-filter:
    foreach: ${finetune}
    do:
      cmd: python -m medrepro stage stagewise.tuning.filter ${item.dataset} ${key}
      deps:
        - artifacts/config/train-filter.json
        - artifacts/code/train-filter.json
        - artifacts/data/${item.dataset}
        - .sources/judge
        - .sources/adapter-judge
        - artifacts/runs/finetune/${item.dataset}/${key}/train-reference/drafts.parquet
      outs:
        - artifacts/runs/finetune/${item.dataset}/${key}/train-filter:
            remote: ${row_remote}
  finetune:
    foreach: ${finetune}
    do:
      cmd: python -m medrepro stage stagewise.tuning.finetune ${item.dataset} ${key}
      deps:
        - artifacts/config/finetune-${key}.json
        - artifacts/code/finetune-${key}.json
        - artifacts/data/${item.dataset}
        - .sources/model-${key}
        - .sources/adapter-model-${key}
        - artifacts/runs/finetune/${item.dataset}/${key}/train-filter/kept.parquet
      outs:
        - artifacts/adapters/${key}:
            remote: ${row_remote}
      plots:
        - artifacts/runs/finetune/${item.dataset}/${key}/loss.csv:
            x: step
            y: loss
  sample:
    matrix:
      dataset: ${detection.datasets}
      model: ${detection.models}
    cmd: python -m medrepro stage detection.sample ${item.dataset} ${item.model}
    deps:
      - artifacts/config/sample-${item.model}.json
      - artifacts/code/sample-${item.model}.json
      - artifacts/data/${item.dataset}
      - .sources/model-${item.model}
      - .sources/adapter-model-${item.model}
      - artifacts/adapters/${item.model}
    outs:
      - artifacts/runs/detection/${item.dataset}/${item.model}/sample:
          remote: ${row_remote}
  label:
    matrix:
      dataset: ${detection.datasets}
      model: ${detection.models}
    cmd: python -m medrepro stage detection.label ${item.dataset} ${item.model}
    deps:
      - artifacts/config/label.json
      - artifacts/code/label.json
      - artifacts/data/${item.dataset}
      - .sources/label
      - .sources/adapter-label
      - .sources/green-prompt
      - artifacts/runs/detection/${item.dataset}/${item.model}/sample
    outs:
      - artifacts/runs/detection/${item.dataset}/${item.model}/label:
          remote: ${row_remote}
  detect:
    matrix:
      dataset: ${detection.datasets}
      model: ${detection.models}
    cmd: python -m medrepro stage detection.detect ${item.dataset} ${item.model}
    deps:
      - artifacts/config/detect.json
      - artifacts/code/detect.json
      - artifacts/data/${item.dataset}
      - .sources/nli
      - .sources/adapter-nli
      - .sources/selfcheck
      - .sources/adapter-selfcheck
      - artifacts/runs/detection/${item.dataset}/${item.model}/sample
      - artifacts/runs/detection/${item.dataset}/${item.model}/label
      - artifacts/config/sample-${item.model}.json
    outs:
      - artifacts/runs/detection/${item.dataset}/${item.model}/detect:
          remote: ${row_remote}
  pose:
    foreach: ${traps.datasets}
    do:
      cmd: python -m medrepro stage traps.pose ${item}
      deps:
        - artifacts/config/pose-${item}.json
        - artifacts/code/pose-${item}.json
        - artifacts/data/${item}
        - .sources/positives-${item}
      outs:
        - artifacts/runs/traps/${item}/floors/pose:
            remote: ${row_remote}
  traps:
    matrix:
      dataset: ${traps.datasets}
      model: ${traps.models}
    cmd: python -m medrepro stage traps.ask ${item.dataset} ${item.model}
    deps:
      - artifacts/config/traps-${item.model}.json
      - artifacts/code/traps-${item.model}.json
      - artifacts/data/${item.dataset}
      - .sources/model-${item.model}
      - .sources/adapter-model-${item.model}
      - .sources/labeller
      - artifacts/runs/traps/${item.dataset}/floors/pose
      - artifacts/adapters/${item.model}
    outs:
      - artifacts/runs/traps/${item.dataset}/${item.model}/traps:
          remote: ${row_remote}
  gather:
    foreach: ${factcheck.datasets}
    do:
      cmd: python -m medrepro stage factcheck.gather ${item}
      deps:
        - artifacts/config/gather.json
        - artifacts/code/gather.json
        - artifacts/data/${item}
        - .sources/corpus-${item}
      outs:
        - artifacts/runs/factcheck/${item}/floors/gather:
            remote: ${row_remote}
  factcheck:
    matrix:
      dataset: ${factcheck.datasets}
      model: ${factcheck.models}
    cmd: python -m medrepro stage factcheck.ask ${item.dataset} ${item.model}
    deps:
      - artifacts/config/factcheck-${item.model}.json
      - artifacts/code/factcheck-${item.model}.json
      - artifacts/data/${item.dataset}
      - .sources/model-${item.model}
      - .sources/adapter-model-${item.model}
      - .sources/replies-${item.dataset}-${item.model}
      - .sources/matcher
      - .sources/adapter-matcher
      - artifacts/runs/factcheck/${item.dataset}/floors/gather/gathered.parquet
      - artifacts/adapters/${item.model}
    outs:
      - artifacts/runs/factcheck/${item.dataset}/${item.model}/factcheck:
          remote: ${row_remote}
  dialogue:
    matrix:
      dataset: ${dialogue.datasets}
      model: ${dialogue.models}
    cmd: python -m medrepro stage dialogue.talk ${item.dataset} ${item.model}
    deps:
      - artifacts/config/dialogue-${item.model}.json
      - artifacts/code/dialogue-${item.model}.json
      - artifacts/data/${item.dataset}
      - .sources/model-${item.model}
      - .sources/adapter-model-${item.model}
      - artifacts/adapters/${item.model}
    outs:
      - artifacts/runs/dialogue/${item.dataset}/${item.model}/dialogue:
          remote: ${row_remote}
  agents:
    matrix:
      dataset: ${agents.datasets}
      model: ${agents.models}
    cmd: python -m medrepro stage agents.act ${item.dataset} ${item.model}
    deps:
      - artifacts/config/agents-${item.model}.json
      - artifacts/code/agents-${item.model}.json
      - artifacts/data/${item.dataset}
      - .sources/model-${item.model}
      - .sources/adapter-model-${item.model}
      - .sources/agents-judge
      - .sources/adapter-agents-judge
      - artifacts/adapters/${item.model}
    outs:
      - artifacts/runs/agents/${item.dataset}/${item.model}/agents:
          remote: ${row_remote}
  score:
    cmd: python -m medrepro stage score
    deps:
      - artifacts/config/score.json
      - artifacts/code/score.json
      - artifacts/runs
    outs:
      - artifacts/metrics.parquet
      - artifacts/curves.parquet
    metrics:
      - artifacts/metrics.json
  compare:
    cmd: python -m medrepro stage compare
    deps:
      - artifacts/config/compare.json
      - artifacts/code/compare.json
      - artifacts/metrics.parquet
    outs:
      - artifacts/comparison.parquet
  render:
    cmd: python -m medrepro stage render
    deps:
      - artifacts/config/render.json
      - artifacts/code/render.json
      - artifacts/metrics.parquet
      - artifacts/curves.parquet
      - artifacts/comparison.parquet
      - artifacts/data
      - artifacts/runs
    outs:
      - reports/out
