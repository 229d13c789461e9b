# The models that vote. The encoder runs once, and only small heads are trained.
members:
  ngram:
    kind: ngram
    folds: 5
  labse:
    kind: frozen
    model: sentence-transformers/LaBSE
    layers: [6, 8]  # whose states are kept; the layers above never run
    tokens: true  # a head on each token's state, beside the one on their mean
    folds: 5
    epochs: 8

pseudo_label:
  enabled: false
  source: unlabeled  # or test, as in PolaFusion
  confidence: 0.9  # 0 takes every post
