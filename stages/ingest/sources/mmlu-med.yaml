title: MMLU-Med
reader: stages.ingest.exams:mmlu
slices: [subject]
licence: MIT
access: open
redistributable: true
citation: >-
  Hendrycks, Burns, Basart, Zou, Mazeika, Song and Steinhardt, Measuring Massive Multitask Language Understanding,
  ICLR 2021, https://github.com/hendrycks/test.
note: The test questions of six medical subjects. The download is the copy in MIRAGE's repository.
revision: 392943af99cd94cafd50a0de2e7fca24bbf65494
urls:
  anatomy_test.csv: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/mmlu/data/test/anatomy_test.csv
  clinical_knowledge_test.csv: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/mmlu/data/test/clinical_knowledge_test.csv
  college_biology_test.csv: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/mmlu/data/test/college_biology_test.csv
  college_medicine_test.csv: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/mmlu/data/test/college_medicine_test.csv
  medical_genetics_test.csv: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/mmlu/data/test/medical_genetics_test.csv
  professional_medicine_test.csv: https://raw.githubusercontent.com/Teddy-XiongGZ/MIRAGE/392943af99cd94cafd50a0de2e7fca24bbf65494/rawdata/mmlu/data/test/professional_medicine_test.csv
rows: {test: 1089}
checksums:
  anatomy_test.csv: 966dfd5c4579885ebdb8c05d6754ae5834f672632586d8595be3c0f9360e6f4e
  clinical_knowledge_test.csv: 06a1ea973000d5ef5d2664c4ac1c68d0423f1cab6b3b682be7942633740811f1
  college_biology_test.csv: e1204cb9d19887ea266145f038b5d4cc1fbc33d7efce186259c4ecca1cbe3119
  college_medicine_test.csv: 9c533cfff89edaa317b2e79bbabcdd5e2e522e019679cb4a6475e5f2a1861b1e
  medical_genetics_test.csv: cc30c698e94f12c00e610a39c62d1a1d9587fa53c005359317346081f722c5e6
  professional_medicine_test.csv: a034bf0dda10cb0848bdd3097eb1547d61ca2dac9e9b871563691621c38d51e9
