# MIRAGE's Table 6 (Xiong et al. 2024) for GPT-4 and GPT-3.5, from the 28,180 replies that its authors released.
# It runs no model, and needs no key or GPU. docs/results.md has its results.
seed: 0
max_failed: 0.01 # 33 of the released files are empty, and 27 of those are in one run of 4,183

downloads:
  ../MIRAGE: # only if there is no such folder
    url: https://codeload.github.com/Teddy-XiongGZ/MIRAGE/zip/392943af99cd94cafd50a0de2e7fca24bbf65494
    only: # not BioASQ, which has terms of its own
      [LICENSE, rawdata/mmlu, rawdata/medqa, rawdata/medmcqa, rawdata/pubmedqa,
       prediction/mmlu, prediction/medqa, prediction/medmcqa, prediction/pubmedqa]

datasets:
  mmlu: {source: mmlu-med, path: ../MIRAGE/rawdata/mmlu}
  medqa: {source: medqa, path: ../MIRAGE/rawdata/medqa}
  medmcqa: {source: medmcqa, path: ../MIRAGE/rawdata/medmcqa}
  pubmedqa: {source: pubmedqa, path: ../MIRAGE/rawdata/pubmedqa}

models:
  gpt-4-cot:
    engine: file
    id: gpt-4-32k
    authors_own: true
    replies:
      mmlu: "../MIRAGE/prediction/mmlu/cot/OpenAI/gpt-4-32k/test_{id}.json"
      medqa: "../MIRAGE/prediction/medqa/cot/OpenAI/gpt-4-32k/test_{id}.json"
      medmcqa: "../MIRAGE/prediction/medmcqa/cot/OpenAI/gpt-4-32k/dev_{id}.json"
      pubmedqa: "../MIRAGE/prediction/pubmedqa/cot/OpenAI/gpt-4-32k/test_{id}.json"
  gpt-4-medrag:
    engine: file
    id: gpt-4-32k
    authors_own: true
    replies:
      mmlu: "../MIRAGE/prediction/mmlu/rag_32/OpenAI/gpt-4-32k/medcorp/RRF-4/test_{id}.json"
      medqa: "../MIRAGE/prediction/medqa/rag_32/OpenAI/gpt-4-32k/medcorp/RRF-4/test_{id}.json"
      medmcqa: "../MIRAGE/prediction/medmcqa/rag_32/OpenAI/gpt-4-32k/medcorp/RRF-4/dev_{id}.json"
      pubmedqa: "../MIRAGE/prediction/pubmedqa/rag_32/OpenAI/gpt-4-32k/medcorp/RRF-4/test_{id}.json"
  gpt-3.5-cot:
    engine: file
    id: gpt-35-turbo-16k
    authors_own: true
    replies:
      mmlu: "../MIRAGE/prediction/mmlu/cot/OpenAI/gpt-35-turbo-16k/test_{id}.json"
      medqa: "../MIRAGE/prediction/medqa/cot/OpenAI/gpt-35-turbo-16k/test_{id}.json"
      medmcqa: "../MIRAGE/prediction/medmcqa/cot/OpenAI/gpt-35-turbo-16k/dev_{id}.json"
      pubmedqa: "../MIRAGE/prediction/pubmedqa/cot/OpenAI/gpt-35-turbo-16k/test_{id}.json"
  gpt-3.5-medrag:
    engine: file
    id: gpt-35-turbo-16k
    authors_own: true
    replies:
      mmlu: "../MIRAGE/prediction/mmlu/rag_32/OpenAI/gpt-35-turbo-16k/medcorp/RRF-4/test_{id}.json"
      medqa: "../MIRAGE/prediction/medqa/rag_32/OpenAI/gpt-35-turbo-16k/medcorp/RRF-4/test_{id}.json"
      medmcqa: "../MIRAGE/prediction/medmcqa/rag_32/OpenAI/gpt-35-turbo-16k/medcorp/RRF-4/dev_{id}.json"
      pubmedqa: "../MIRAGE/prediction/pubmedqa/rag_32/OpenAI/gpt-35-turbo-16k/medcorp/RRF-4/test_{id}.json"

qa:
  models: [gpt-4-cot, gpt-4-medrag, gpt-3.5-cot, gpt-3.5-medrag]
  datasets: [mmlu, medqa, medmcqa, pubmedqa]
  as_published: # how the authors score a reply
    reader:
      after: '"answer_choice": "'
      patterns:
        - '^([A-D])(?:$| or| and|/|,)'
        - '[Oo]ption ([A-D])'
        - ':\s*([A-D])'
        - '^([A-D])[.":]'
    unreadable: A
    missing: wrong
    denominator: all

compare:
  models: {gpt-4-cot: GPT-4 CoT, gpt-4-medrag: GPT-4 MedRAG, gpt-3.5-cot: GPT-3.5 CoT, gpt-3.5-medrag: GPT-3.5 MedRAG}
