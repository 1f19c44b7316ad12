title: MEDEC-MS
reader: stages.ingest.texts.medec:read
licence: CC-BY-4.0
access: open
redistributable: true
kind: texts
citation: >-
  Ben Abacha, Yim, Fu, Sun, Yetisgen, Xia and Lin, MEDEC: A Benchmark for Medical Error Detection and Correction in
  Clinical Notes, Findings of ACL 2025, https://github.com/abachaa/MEDEC.
note: Its test and validation splits. Many texts come as near twins, one with an error and one without.
revision: 70268d24e3ce0cd6d0e099ff7bfd4966f2bbcc28
urls:
  MEDEC-MS-TestSet-with-GroundTruth-and-ErrorType.csv: https://raw.githubusercontent.com/abachaa/MEDEC/70268d24e3ce0cd6d0e099ff7bfd4966f2bbcc28/MEDEC-MS/MEDEC-MS-TestSet-with-GroundTruth-and-ErrorType.csv
  MEDEC-MS-ValidationSet-with-GroundTruth-and-ErrorType.csv: https://raw.githubusercontent.com/abachaa/MEDEC/70268d24e3ce0cd6d0e099ff7bfd4966f2bbcc28/MEDEC-MS/MEDEC-MS-ValidationSet-with-GroundTruth-and-ErrorType.csv
rows: {test: 597, validation: 574} # but for the blank ones
checksums:
  MEDEC-MS-TestSet-with-GroundTruth-and-ErrorType.csv: f35e2c3c1e4d98ca900394c4fcff14c2a84752e48ddc83698401da6a360c707e
  MEDEC-MS-ValidationSet-with-GroundTruth-and-ErrorType.csv: 7571aec311e2fb88d9084082af2323aa579d102e1d5e1a06faf930fe4fd3977d
