title: PubMedQA
reader: stages.ingest.tasks.pubmedqa:read
slices: [answer]
kind: studies
licence: MIT
access: open
# The repository is MIT, but the abstracts are their publishers'.
redistributable: false
citation: >-
  Jin, Dhingra, Liu, Cohen and Lu, PubMedQA: A Dataset for Biomedical Research Question Answering, EMNLP 2019,
  https://github.com/pubmedqa/pubmedqa.
note: The corpus is the abstracts of its labelled questions, without their conclusions.
