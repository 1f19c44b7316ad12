title: Model-written texts to fact-check
reader: stages.ingest.texts.sample:read
licence: Apache-2.0
access: open
redistributable: true
kind: texts
citation: medrepro's own.
note: >-
  A demonstration, not a benchmark. The texts are model-written and model-labelled, half of them are wrong on purpose,
  and no clinician has checked them.
takes_path: false
