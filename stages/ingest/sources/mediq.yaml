title: MediQ
reader: stages.ingest.cases.mediq:read
kind: cases
licence: CC-BY-4.0
access: open
redistributable: true
citation: >-
  Li et al., MediQ: Question-Asking LLMs and a Benchmark for Reliable Interactive Clinical Reasoning, NeurIPS 2024.
note: We cut each case's facts into thirds and find its slots by keywords, so gap detection and follow-up are rough here.
revision: faa2ce62fef0423e35af4c31d7537aad973173eb
urls:
  all_dev_good.jsonl: https://raw.githubusercontent.com/stellalisy/mediQ/faa2ce62fef0423e35af4c31d7537aad973173eb/data/all_dev_good.jsonl
  all_craft_md.jsonl: https://raw.githubusercontent.com/stellalisy/mediQ/faa2ce62fef0423e35af4c31d7537aad973173eb/data/all_craft_md.jsonl
rows: {test: 144} # that the protocol can use
checksums:
  all_dev_good.jsonl: 3bfc7090d060dd8d11e4237344ed78846707faab433a84d078191627ad3c9526
  all_craft_md.jsonl: 658441e6c6692c84d78fdf1c5ddb406ee6705f4a43330f0f759a1b941d8bfcdc
