title: MedVH
reader: stages.ingest.medvh:read
most_images: 1
licence: physionet-credentialed-1.5.0
access: credentialed
citation: >-
  Gu, Chen, Liu, Yin and Zhang, MedVH, arXiv:2407.02730, doi:10.1002/aisy.202500255; PhysioNet version 1.0.1,
  doi:10.13026/0qtp-3d10.
note: >-
  For research only, and not to be shared or sent to third-party model APIs. The authors' GitHub copy states no licence
  and is partly derived from MIMIC-CXR, so it is held to the same terms.
revision: 1.0.1
urls:
  medvh-1.0.1: https://physionet.org/files/medvh/1.0.1/
rows: {test: 4700} # counted in the GitHub copy
