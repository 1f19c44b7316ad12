title: Gut-VLM
reader: stages.ingest.gut_vlm:read
slices: [question]
most_images: 1
licence: kvasir-research-and-education
access: terms
citation: >-
  Khanal et al., Gut-VLM, MICCAI 2025, arXiv:2505.07001. Images: Pogorelov et al., Kvasir (2017),
  https://datasets.simula.no/kvasir/.
note: >-
  The images are for research and education only, and the annotations state no licence. The answer N/A means that the
  report was silent.
revision: 62b97ce678e055d64372037da0566236804757d8
urls:
  VQA_format_testset_only.json: https://raw.githubusercontent.com/bhattarailab/Hallucination-Aware-VLM/62b97ce678e055d64372037da0566236804757d8/dataset/Gut-VLM/train_test_split/VQA_format_testset_only.json
  VQA_fromat_trainset_only.json: https://raw.githubusercontent.com/bhattarailab/Hallucination-Aware-VLM/62b97ce678e055d64372037da0566236804757d8/dataset/Gut-VLM/train_test_split/VQA_fromat_trainset_only.json
  kvasir-dataset-v2.zip: https://datasets.simula.no/downloads/kvasir/kvasir-dataset-v2.zip
rows: {train: 17400, test: 4392}
checksums: # none is known for the archive, which is checked against its own CRCs
  VQA_format_testset_only.json: 7bf1fd73f4b45280eb2d0f13f57eb87f2249604ee8ac8b4a0a678e6983b2f698
  VQA_fromat_trainset_only.json: b87abcab420ff066584bc8d52c9429fcfd4ebb14d4f3c0aac5d43083d2eebfc6
