# PolaFusion: 24 models, which is days of work for a GPU. Its rewrites need augment.llm.
members:
  mdeberta:
    kind: finetune
    model: microsoft/mdeberta-v3-base
    folds: 5
    per_task: true
    epochs: 10
    patience: 3
    batch_size: 16
    learning_rate: 2.0e-5
    head_learning_rate: 2.0e-5
    train_embeddings: true
    pooling: cls
    loss: bce  # as in the paper; its code has focal
  xlmr:
    kind: finetune
    model: FacebookAI/xlm-roberta-large
    folds: 3
    per_task: true
    epochs: 10
    patience: 3
    batch_size: 16
    learning_rate: 2.0e-5  # as in the paper; its code has 1.0e-5
    head_learning_rate: 2.0e-5
    train_embeddings: true
    pooling: cls
    loss: bce

pseudo_label:
  enabled: true
  source: test
  confidence: 0
  balanced: false

# Settings of other sections: this recipe's value, and the one that the next recipe puts back.
changes:
  ensemble.combine: [vote, stack]
  ensemble.whole_post: [["*"], []]
  ensemble.gate: [hard, hard]
  ensemble.forced_argmax: [true, false]
  ensemble.thresholds.*: [0.5, null]
  ensemble.thresholds.type: [0.35, null]
  ensemble.thresholds.manifestation: [0.3, null]
  augment.paraphrase.enabled: [true, true]
