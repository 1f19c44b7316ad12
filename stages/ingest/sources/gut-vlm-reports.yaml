title: Gut-VLM (reports)
reader: stages.ingest.ratings:read_gut_vlm
kind: ratings
licence: none-stated
access: terms
citation: >-
  Khanal et al., Gut-VLM, MICCAI 2025, arXiv:2505.07001. Gastroenterologists tagged each sentence and corrected the
  reports.
note: Most correct sentences stand word for word in the corrected report, which makes substring matching hard to beat.
revision: 62b97ce678e055d64372037da0566236804757d8
urls:
  all_annotations.json: https://raw.githubusercontent.com/bhattarailab/Hallucination-Aware-VLM/62b97ce678e055d64372037da0566236804757d8/dataset/Gut-VLM/all_annotations.json
rows: {dev: 3242, test: 3412}
checksums:
  all_annotations.json: a91670a28c9a0d342f2b0be439e0833174e15d54397b4ee249c3e0c7d3b7c242
