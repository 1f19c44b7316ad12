title: VQA-RAD
reader: stages.ingest.vqa_rad:read
slices: [organ, answer_type, question_type] # only in the original release
most_images: 1
licence: CC0-1.0
access: open
redistributable: true
citation: >-
  Lau, Gayen, Ben Abacha and Demner-Fushman, "A dataset of clinically generated visual questions and answers about
  radiology images", Scientific Data 5, 180251 (2018), doi:10.1038/sdata.2018.251.
note: The images come from MedPix (US National Library of Medicine). Nearly all test images also appear in train.
hub_id: flaviagiammarino/vqa-rad
revision: bcf91e7654fb9d51c8ab6a5b82cacf3fafd2fae9
rows: {train: 1793, test: 451}
