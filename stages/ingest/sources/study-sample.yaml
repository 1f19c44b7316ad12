title: Invented studies
reader: stages.ingest.tasks.samples:read_studies
licence: Apache-2.0
access: open
redistributable: true
citation: Model-written for medrepro.
note: A demonstration, not a benchmark. No study, treatment or result in it is real.
kind: studies
takes_path: false
