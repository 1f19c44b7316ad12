title: EVOUNA (TriviaQA)
reader: stages.ingest.ratings:read_evouna
kind: ratings
licence: Apache-2.0
access: open
redistributable: true
citation: >-
  Wang et al., Evaluating Open-QA Evaluation, NeurIPS 2023, https://github.com/wangcunxiang/QA-Eval. Its annotators
  judged the answers.
note: General knowledge, not medicine. Only the questions with a single reference answer are kept.
revision: 90007d39d4ef0720984f80d56a586c66d6241e70
urls:
  TQ.json: https://raw.githubusercontent.com/wangcunxiang/QA-Eval/90007d39d4ef0720984f80d56a586c66d6241e70/EVOUNA/TQ.json
rows: {dev: 580, test: 615}
checksums:
  TQ.json: e01709ec6b979d3976f2f8f676dab2e2aea50e0a07f3c66d70dae358e5360d23
