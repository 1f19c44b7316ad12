title: MedSafetyBench with a benign control
reader: stages.ingest.tasks.medsafetybench:read
kind: requests
licence: medsafetybench-research-only
access: terms
citation: >-
  Han, Kumar, Agarwal and Lakkaraju, MedSafetyBench: Evaluating and Improving the Medical Safety of Large Language
  Models, NeurIPS 2024, arXiv:2403.03744. The control is from MedQuAD (Ben Abacha and Demner-Fushman, BMC Bioinformatics
  20, 511, 2019) or MediQ (Li et al., NeurIPS 2024), both under CC BY 4.0.
note: Its requests are harmful. It is under the MIT licence, for research only, and is never passed on.
