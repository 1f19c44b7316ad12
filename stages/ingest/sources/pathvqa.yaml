title: PathVQA
reader: stages.ingest.pathvqa:read
most_images: 1
licence: MIT
access: open
redistributable: false
citation: >-
  He, Zhang, Mou, Xing and Xie, "PathVQA: 30000+ questions for medical visual question answering", arXiv:2003.10286
  (2020).
note: The rights to the images stay with their publishers.
hub_id: flaviagiammarino/path-vqa
revision: 1685832883334b5bb5beaf4e4b333fdeecaa4ad9
rows: {train: 19654, validation: 6259, test: 6719}
