title: MedMCQA
reader: stages.ingest.exams:medmcqa
slices: [subject]
licence: MIT
access: open
redistributable: true
citation: >-
  Pal, Umapathi and Sankarasubbu, MedMCQA: A Large-scale Multi-Subject Multi-Choice Dataset for Medical domain Question
  Answering, CHIL 2022, https://github.com/medmcqa/medmcqa.
note: >-
  Its dev file is the test split here, since the answers to its test file are not public. The download is the copy in
  MIRAGE's repository.
revision: 392943af99cd94cafd50a0de2e7fca24bbf65494
urls:
  dev.json: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/medmcqa/data/dev.json
rows: {test: 4183}
checksums:
  dev.json: a2b5f53890f4e742b728378fb847bc5338088d48ea01218676379f587270af31
