title: Sample cases (model-written)
reader: stages.ingest.cases.agentclinic:read_sample
kind: cases
licence: Apache-2.0
access: open
redistributable: true
takes_path: false
citation: Part of medrepro.
note: A model wrote these invented cases and their diagnoses, and no clinician has checked them. They show the method only.
rows: {test: 6}
