title: MedQA-USMLE
reader: stages.ingest.exams:medqa
slices: [exam]
licence: MIT
access: open
redistributable: true
citation: >-
  Jin, Pan, Oufattole, Weng, Fang and Szolovits, What Disease does this Patient Have? A Large-scale Open Domain Question
  Answering Dataset from Medical Exams, arXiv:2009.13081 (2020), https://github.com/jind11/MedQA.
note: Its US test questions with four options. The download is the copy in MIRAGE's repository.
revision: 392943af99cd94cafd50a0de2e7fca24bbf65494
urls:
  phrases_no_exclude_test.jsonl: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/medqa/data_clean/questions/US/4_options/phrases_no_exclude_test.jsonl
rows: {test: 1273}
checksums:
  phrases_no_exclude_test.jsonl: c3b905ccfa66152dc25afbcb2c10e86c0bdb208824f0658fcdb2c040f60a2beb
