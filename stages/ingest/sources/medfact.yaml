# We have seen neither the release's files nor its licence, so there is no pin and no download.
title: MedFact
reader: stages.ingest.texts.medfact:read
licence: unstated
access: open
kind: texts
citation: >-
  He, Huang, Du, Zhou, He, Hu, Tao and Lai, MedFact: Benchmarking the Fact-Checking Capabilities of Large Language
  Models on Chinese Medical Texts, arXiv:2509.12440.
note: Read from the user's own copy through a column map. Its terms are those that came with that copy.
