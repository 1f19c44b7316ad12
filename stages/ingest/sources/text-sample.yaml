title: Model-written texts to fact-check
licence: Apache-2.0
access: open
redistributable: true
kind: texts
citation: medrepro's own.
note: >-
  A demonstration, not a benchmark. The texts are model-written and model-labelled, half of them are wrong on purpose,
  and no clinician has checked them.
takes_path: false
