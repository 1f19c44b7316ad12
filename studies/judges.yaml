# Three judges for a CPU, measured against people's labels. It downloads 1.4 GB of weights, and needs no token.
# docs/judges.md gives the results. Add your own judge to `models` and to `judges.models` to measure it beside them.
seed: 0
max_failed: 0
row_remote: ""

datasets:
  evouna: {source: evouna}
  k-qa: {source: k-qa}
  # Its authors state no licence. If you may use it, take out the # and add it to judges.datasets.
  # gut-vlm-reports: {source: gut-vlm-reports, accept: none-stated, limit: 400}

models:
  small-contradiction: &small
    engine: nli
    id: cross-encoder/nli-deberta-v3-small
    sha256: ebc79588dd73ccfb6a3f6078519cfbf512c5305384c5ea1845bc71cd32216e86
    batch_size: 4 # on a CPU, larger batches lose more to padding than they gain
  small: {<<: *small, rule: support}
  large:
    engine: nli
    id: MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
    sha256: c03cd208bf920b4fbbb182a0535859a566e8acc3477d2b536bf87b769978524b
    batch_size: 4
    rule: support

judges:
  models: [small-contradiction, small, large]
  datasets: [evouna, k-qa]
  split: test # choose a judge on `dev`, and report it on `test`
