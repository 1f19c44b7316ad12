# The pipeline. `check` turns params.yaml into one settings file per stage, and links the user's files into .sources/.
# Outputs that hold rows of a data set go to `row_remote`. tests/test_dependencies.py keeps the code lists exact.
# Each stage that asks a tested model depends on artifacts/adapters/<model>, so that an adapter is trained first.
vars:
  - finetune: {} # params.yaml may add to it

stages:
  check:
    cmd: /bin/sh stages/check/environment.sh && python -m stages check
    deps: [params.yaml, # and all that it runs to learn whether a model without a key has calls to make:
           stages/__init__.py, stages/check, stages/ingest, stages/stagewise, stages/detection, stages/traps, stages/factcheck, stages/dialogue, stages/agents,
           medrepro/tuning, medrepro/retrieval.py, medrepro/detectors, medrepro/stats, reports/published,
           stages/calling.py, stages/cases.py, stages/discretion.py, stages/evidence.py, stages/links.py, stages/paths.py, stages/workload.py, schemas,
           medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images, medrepro/judges]
    outs: # uncached, or the run cache would skip the links
      - artifacts/config: {cache: false}
      - artifacts/adapters/_README: {cache: false}
      - .sources/README: {cache: false}
      - .replies/README: {cache: false}

  ingest:
    foreach: ${datasets}
    do:
      cmd: python -m stages ingest ${key}
      deps: ["artifacts/config/ingest-${key}.json", ".sources/data-${key}",
             stages/ingest, stages/paths.py, schemas/data, schemas/text_items, medrepro/files, medrepro/images]
      outs:
        - artifacts/data/${key}: {remote: "${row_remote}"}

  reference:
    foreach: ${stagewise.datasets}
    do:
      cmd: python -m stages stagewise.reference ${item}
      deps: ["artifacts/config/reference-${item}.json", "artifacts/data/${item}", .sources/reference, .sources/adapter-reference,
             ".sources/gold-${item}",
             stages/stagewise/reference.py, stages/stagewise/gold.py, stages/stagewise/writing.py, stages/stagewise/prompts/writing,
             stages/cases.py, stages/stagewise/tracing.py, stages/calling.py, stages/paths.py, schemas,
             medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
      outs:
        - artifacts/runs/stagewise/${item}/references/reference: {remote: "${row_remote}"}

  filter:
    foreach: ${stagewise.datasets}
    do:
      cmd: python -m stages stagewise.filter ${item}
      deps: [artifacts/config/filter.json, "artifacts/data/${item}", .sources/judge, .sources/adapter-judge,
             "artifacts/runs/stagewise/${item}/references/reference/drafts.parquet",
             stages/stagewise/filter.py, stages/stagewise/giveaway.py, stages/stagewise/rulings.py, stages/evidence.py,
             stages/stagewise/prompts/filter, medrepro/judges,
             stages/cases.py, stages/stagewise/tracing.py, stages/calling.py, stages/paths.py, schemas,
             medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
      outs:
        - artifacts/runs/stagewise/${item}/references/filter: {remote: "${row_remote}"}

  train-reference:
    foreach: ${finetune}
    do:
      cmd: python -m stages stagewise.tuning.reference ${item.dataset} ${key}
      deps: ["artifacts/config/train-reference-${key}.json", "artifacts/data/${item.dataset}",
             .sources/reference, .sources/adapter-reference, ".sources/train-gold-${key}",
             stages/stagewise/tuning/reference.py, stages/stagewise/tuning/overlap.py, stages/evidence.py,
             stages/stagewise/reference.py, stages/stagewise/gold.py, stages/stagewise/writing.py, stages/stagewise/prompts/writing,
             stages/cases.py, stages/stagewise/tracing.py, stages/calling.py, stages/paths.py, schemas,
             medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
      outs:
        - artifacts/runs/finetune/${item.dataset}/${key}/train-reference: {remote: "${row_remote}"}

  train-filter:
    foreach: ${finetune}
    do:
      cmd: python -m stages stagewise.tuning.filter ${item.dataset} ${key}
      deps: [artifacts/config/train-filter.json, "artifacts/data/${item.dataset}", .sources/judge, .sources/adapter-judge,
             "artifacts/runs/finetune/${item.dataset}/${key}/train-reference/drafts.parquet",
             stages/stagewise/tuning/filter.py,
             stages/stagewise/filter.py, stages/stagewise/giveaway.py, stages/stagewise/rulings.py, stages/evidence.py,
             stages/stagewise/prompts/filter, medrepro/judges,
             stages/cases.py, stages/stagewise/tracing.py, stages/calling.py, stages/paths.py, schemas,
             medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
      outs:
        - artifacts/runs/finetune/${item.dataset}/${key}/train-filter: {remote: "${row_remote}"}

  finetune:
    foreach: ${finetune}
    do:
      cmd: python -m stages stagewise.tuning.finetune ${item.dataset} ${key}
      deps: ["artifacts/config/finetune-${key}.json", "artifacts/data/${item.dataset}", ".sources/model-${key}",
             "artifacts/runs/finetune/${item.dataset}/${key}/train-filter/kept.parquet",
             stages/stagewise/tuning/finetune.py, stages/stagewise/tuning/lessons.py, stages/stagewise/tuning/overlap.py,
             medrepro/tuning, stages/evidence.py, stages/stagewise/writing.py, stages/stagewise/prompts/writing,
             stages/cases.py, stages/stagewise/tracing.py, stages/calling.py, stages/paths.py, schemas,
             medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
      outs:
        - artifacts/adapters/${key}: {remote: "${row_remote}"}
      plots:
        - artifacts/runs/finetune/${item.dataset}/${key}/loss.csv: {x: step, y: loss}

  trace:
    matrix: &runs {dataset: "${stagewise.datasets}", model: "${stagewise.models}"}
    cmd: python -m stages stagewise.trace ${item.dataset} ${item.model}
    deps: ["artifacts/config/trace-${item.model}.json", "artifacts/data/${item.dataset}",
           ".sources/model-${item.model}", ".sources/adapter-model-${item.model}", "artifacts/adapters/${item.model}",
           "artifacts/runs/stagewise/${item.dataset}/references/filter/kept.parquet",
           stages/stagewise/trace.py, stages/stagewise/writing.py, stages/stagewise/prompts/writing,
           stages/cases.py, stages/stagewise/tracing.py, stages/calling.py, stages/paths.py, schemas,
           medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs:
      - artifacts/runs/stagewise/${item.dataset}/${item.model}/trace: {remote: "${row_remote}"}

  intervene:
    matrix: *runs
    cmd: python -m stages stagewise.intervene ${item.dataset} ${item.model}
    deps: ["artifacts/config/intervene-${item.model}.json", "artifacts/data/${item.dataset}",
           ".sources/model-${item.model}", ".sources/adapter-model-${item.model}", "artifacts/adapters/${item.model}",
           "artifacts/runs/stagewise/${item.dataset}/references/filter/kept.parquet",
           "artifacts/runs/stagewise/${item.dataset}/${item.model}/trace/traces.parquet",
           stages/stagewise/intervene.py, stages/stagewise/writing.py, stages/stagewise/prompts/writing,
           stages/cases.py, stages/stagewise/tracing.py, stages/calling.py, stages/paths.py, schemas,
           medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs:
      - artifacts/runs/stagewise/${item.dataset}/${item.model}/intervene: {remote: "${row_remote}"}

  judge:
    matrix: *runs
    cmd: python -m stages stagewise.judge ${item.dataset} ${item.model}
    deps: [artifacts/config/judge.json, "artifacts/config/intervene-${item.model}.json", "artifacts/data/${item.dataset}",
           .sources/judge, .sources/adapter-judge, ".sources/labels-${item.dataset}-${item.model}", "artifacts/adapters/${item.model}",
           "artifacts/runs/stagewise/${item.dataset}/references/filter/kept.parquet",
           "artifacts/runs/stagewise/${item.dataset}/${item.model}/trace/traces.parquet",
           "artifacts/runs/stagewise/${item.dataset}/${item.model}/intervene/traces.parquet",
           stages/stagewise/judge.py, stages/stagewise/measures.py, stages/stagewise/labels.py, stages/stagewise/rulings.py, stages/evidence.py,
           stages/stagewise/tuning/overlap.py, stages/stagewise/prompts/criteria, medrepro/judges,
           stages/cases.py, stages/stagewise/tracing.py, stages/calling.py, stages/paths.py, schemas,
           medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs:
      - artifacts/runs/stagewise/${item.dataset}/${item.model}/judge: {remote: "${row_remote}"}

  sample:
    matrix: &answers {dataset: "${detection.datasets}", model: "${detection.models}"}
    cmd: python -m stages detection.sample ${item.dataset} ${item.model}
    deps: ["artifacts/config/sample-${item.model}.json", "artifacts/data/${item.dataset}",
           ".sources/model-${item.model}", ".sources/adapter-model-${item.model}", "artifacts/adapters/${item.model}",
           stages/detection/sample.py, stages/detection/selection.py, stages/detection/distortions.py,
           stages/detection/prompts, medrepro/detectors/distortion.py,
           stages/detection/answers.py, stages/cases.py, stages/calling.py, stages/paths.py, schemas,
           medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs:
      - artifacts/runs/detection/${item.dataset}/${item.model}/sample: {remote: "${row_remote}"}

  label:
    matrix: *answers
    cmd: python -m stages detection.label ${item.dataset} ${item.model}
    deps: [artifacts/config/label.json, "artifacts/data/${item.dataset}",
           .sources/label, .sources/adapter-label, .sources/green-prompt,
           "artifacts/runs/detection/${item.dataset}/${item.model}/sample/answers.parquet",
           stages/detection/label.py, medrepro/judges,
           stages/detection/answers.py, stages/cases.py, stages/calling.py, stages/paths.py, schemas,
           medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs:
      - artifacts/runs/detection/${item.dataset}/${item.model}/label: {remote: "${row_remote}"}

  detect:
    matrix: *answers
    cmd: python -m stages detection.detect ${item.dataset} ${item.model}
    deps: [artifacts/config/detect.json, "artifacts/config/sample-${item.model}.json", "artifacts/data/${item.dataset}",
           .sources/nli, .sources/selfcheck,
           "artifacts/runs/detection/${item.dataset}/${item.model}/sample",
           "artifacts/runs/detection/${item.dataset}/${item.model}/label/labels.parquet",
           stages/detection/detect.py, stages/detection/agreement.py, stages/detection/probing.py,
           stages/detection/scores.py, stages/detection/measures.py, stages/evidence.py,
           medrepro/detectors, medrepro/judges, medrepro/stats,
           stages/detection/answers.py, stages/cases.py, stages/calling.py, stages/paths.py, schemas,
           medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs:
      - artifacts/runs/detection/${item.dataset}/${item.model}/detect: {remote: "${row_remote}"}

  pose:
    foreach: ${traps.datasets}
    do:
      cmd: python -m stages traps.pose ${item}
      deps: ["artifacts/config/pose-${item}.json", "artifacts/data/${item}", ".sources/positives-${item}",
             stages/traps/pose.py, stages/traps/released.py, stages/traps/derived.py, stages/traps/premises.py,
             stages/traps/trials.py, stages/traps/measures.py, stages/traps/reading.py, stages/traps/labeller.py,
             stages/traps/phrases.py, stages/cases.py, stages/evidence.py, stages/paths.py, schemas,
             medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
      outs:
        - artifacts/runs/traps/${item}/floors/pose: {remote: "${row_remote}"}

  traps:
    matrix: {dataset: "${traps.datasets}", model: "${traps.models}"}
    cmd: python -m stages traps.ask ${item.dataset} ${item.model}
    deps: ["artifacts/config/traps-${item.model}.json", "artifacts/data/${item.dataset}",
           ".sources/model-${item.model}", ".sources/adapter-model-${item.model}", "artifacts/adapters/${item.model}", .sources/labeller,
           "artifacts/runs/traps/${item.dataset}/floors/pose",
           stages/traps/ask.py, stages/traps/prompts,
           stages/traps/trials.py, stages/traps/measures.py, stages/traps/reading.py, stages/traps/labeller.py,
           stages/traps/phrases.py, stages/cases.py, stages/evidence.py, stages/calling.py, stages/paths.py, schemas,
           medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs:
      - artifacts/runs/traps/${item.dataset}/${item.model}/traps: {remote: "${row_remote}"}

  gather:
    foreach: ${factcheck.datasets}
    do:
      cmd: python -m stages factcheck.gather ${item}
      deps: [artifacts/config/gather.json, "artifacts/data/${item}", ".sources/corpus-${item}",
             stages/factcheck/gather.py, stages/factcheck/corpus.py, stages/factcheck/leaks.py, stages/cases.py,
             stages/factcheck/texts.py, stages/factcheck/matching.py, stages/factcheck/measures.py,
             stages/evidence.py, stages/paths.py, schemas,
             medrepro/retrieval.py, medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files]
      outs:
        - artifacts/runs/factcheck/${item}/floors/gather: {remote: "${row_remote}"}

  factcheck:
    matrix: {dataset: "${factcheck.datasets}", model: "${factcheck.models}"}
    cmd: python -m stages factcheck.ask ${item.dataset} ${item.model}
    deps: ["artifacts/config/factcheck-${item.model}.json", "artifacts/data/${item.dataset}",
           ".sources/model-${item.model}", ".sources/adapter-model-${item.model}", "artifacts/adapters/${item.model}", .sources/matcher, .sources/adapter-matcher,
           "artifacts/runs/factcheck/${item.dataset}/floors/gather/gathered.parquet",
           stages/factcheck/ask.py, stages/factcheck/asking.py, stages/factcheck/strategies.py, stages/factcheck/panels.py,
           stages/factcheck/judging.py, stages/factcheck/prompts,
           stages/factcheck/texts.py, stages/factcheck/matching.py, stages/factcheck/measures.py,
           stages/evidence.py, stages/calling.py, stages/paths.py, schemas,
           medrepro/retrieval.py, medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs:
      - artifacts/runs/factcheck/${item.dataset}/${item.model}/factcheck: {remote: "${row_remote}"}

  dialogue:
    matrix: {dataset: "${dialogue.datasets}", model: "${dialogue.models}"}
    cmd: python -m stages dialogue.talk ${item.dataset} ${item.model}
    deps: ["artifacts/config/dialogue-${item.model}.json", "artifacts/data/${item.dataset}",
           ".sources/model-${item.model}", ".sources/adapter-model-${item.model}", "artifacts/adapters/${item.model}",
           stages/dialogue/talk.py, stages/dialogue/conversation.py, stages/dialogue/prompts, stages/dialogue/script.py,
           stages/dialogue/values.py, stages/dialogue/reading.py, stages/dialogue/claims.py, stages/dialogue/scores.py,
           stages/dialogue/measures.py,
           stages/cases.py, stages/evidence.py, stages/calling.py, stages/paths.py, schemas,
           medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs:
      - artifacts/runs/dialogue/${item.dataset}/${item.model}/dialogue: {remote: "${row_remote}"}

  agents:
    matrix: {dataset: "${agents.datasets}", model: "${agents.models}"}
    cmd: python -m stages agents.act ${item.dataset} ${item.model}
    deps: ["artifacts/config/agents-${item.model}.json", "artifacts/data/${item.dataset}",
           ".sources/model-${item.model}", ".sources/adapter-model-${item.model}", "artifacts/adapters/${item.model}",
           .sources/agents-judge, .sources/adapter-agents-judge,
           stages/agents, medrepro/retrieval.py, medrepro/judges,
           stages/cases.py, stages/evidence.py, stages/calling.py, stages/paths.py, schemas,
           medrepro/answers, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs:
      - artifacts/runs/agents/${item.dataset}/${item.model}/agents: {remote: "${row_remote}"}

  score:
    cmd: python -m stages score
    deps: [artifacts/config/score.json, artifacts/runs,
           stages/score, stages/paths.py, schemas/results.py, schemas/profile.py, medrepro/stats, medrepro/files]
    outs: [artifacts/metrics.parquet, artifacts/curves.parquet]
    metrics: [artifacts/metrics.json]

  compare:
    cmd: python -m stages compare
    deps: [artifacts/config/compare.json, artifacts/metrics.parquet,
           stages/compare.py, stages/paths.py, reports/published, schemas/comparison.py, schemas/results.py, medrepro/files]
    outs: [artifacts/comparison.parquet]

  render:
    cmd: python -m stages render
    deps: [artifacts/config/render.json, artifacts/metrics.parquet, artifacts/curves.parquet, artifacts/comparison.parquet,
           artifacts/data, artifacts/runs,
           stages/render.py, stages/paths.py, reports/templates, reports/formats,
           reports/stagewise, reports/finetune, reports/detection, reports/traps, reports/factcheck, reports/dialogue, reports/agents,
           reports/study.py, reports/cards.py,
           reports/page.py, reports/part.py, reports/plain.py, reports/numbers.py, reports/claims.py, reports/figures.py,
           reports/examples.py, reports/browser.py, reports/provenance.py, reports/comparison.py, reports/profile.py, reports/published,
           schemas, medrepro/calls, medrepro/engines, medrepro/files, medrepro/images]
    outs: [reports/out]
