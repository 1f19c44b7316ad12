title: K-QA (physicians' entailment labels)
reader: stages.ingest.ratings:read_k_qa
kind: ratings
licence: MIT
access: open
redistributable: true
citation: Manes et al., K-QA, arXiv:2401.14493, https://github.com/Itaymanes/K-QA. Three physicians labelled each claim.
note: A claim counts as wrong unless most of them found that the answer entails it.
revision: ef403d012e199fcfa0d8c02b38a96ff95164f4d0
urls:
  NLI_medical_annotator.csv: https://raw.githubusercontent.com/Itaymanes/K-QA/ef403d012e199fcfa0d8c02b38a96ff95164f4d0/dataset/NLI_medical_annotator.csv
rows: {dev: 211, test: 188}
checksums:
  NLI_medical_annotator.csv: 98372a3feea2ac7b445357ec2ab2e6f6251ecd72ad03a102ea4e4cdf53956779
