title: MedXpertQA-MM
reader: stages.ingest.medxpertqa:read
slices: [body_system, medical_task, question_type]
most_images: 6
licence: MIT
access: open
redistributable: false
citation: >-
  Zuo, Qu, Li, Chen, Zhu, Hua, Zhang, Ding and Zhou, "MedXpertQA: benchmarking expert-level medical reasoning and
  understanding", arXiv:2501.18362 (2025).
note: Each question's text already lists its options, so a model sees them twice.
hub_id: TsinghuaC3I/MedXpertQA
revision: 7e7c465a68eb2b866926bfa59c8c9d17a8daba65
rows: {dev: 5, test: 2000}
