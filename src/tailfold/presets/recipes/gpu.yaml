# The models that vote: the cheap ones, and PolaFusion's two fine-tuned encoders.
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
  mdeberta:
    kind: finetune
    model: microsoft/mdeberta-v3-base
    folds: 5
    epochs: 4
    batch_size: 32
    learning_rate: 2.0e-5
  xlmr:
    kind: finetune
    model: FacebookAI/xlm-roberta-large
    folds: 3
    epochs: 4
    batch_size: 32
    learning_rate: 1.0e-5

pseudo_label:
  enabled: false
  source: unlabeled  # or test, as in PolaFusion
  confidence: 0.9  # 0 takes every post
