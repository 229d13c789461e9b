# The models that vote. Each encoder runs once, and only small heads are trained.
members:
  ngram:
    kind: ngram
    folds: 5
  labse:
    kind: frozen
    model: sentence-transformers/LaBSE
    layers: [6, 9]  # their states are pooled; the layers above never run
    folds: 5
    epochs: 8
  xlmr:
    kind: frozen
    model: FacebookAI/xlm-roberta-large
    layers: [12, 16]
    folds: 5
    epochs: 8

pseudo_label:
  enabled: false
  source: unlabeled  # or test, as in PolaFusion
  confidence: 0.9  # 0 takes every post
