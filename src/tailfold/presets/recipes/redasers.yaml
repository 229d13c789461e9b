# DetectiveReDASers: five seeds for each language. Its translations need augment.llm.
members:
  turkish:
    kind: finetune
    model: dbmdz/convbert-base-turkish-cased
    languages: [tur]
    folds: 5  # with a holdout, these are five seeds
    holdout: 0.2
    epochs: 20
    patience: 5
    batch_size: 16
    learning_rate: 2.0e-5
    head_learning_rate: 2.0e-5
    schedule: constant
    train_embeddings: true
    pooling: concat
    dropout: 0.075
    loss: cross_entropy
  arabic:
    kind: finetune
    model: aubmindlab/bert-base-arabertv02-twitter
    languages: [arb]
    folds: 5
    holdout: 0.2
    epochs: 20
    patience: 5
    batch_size: 16
    learning_rate: 2.0e-5
    head_learning_rate: 2.0e-5
    schedule: constant
    train_embeddings: true
    pooling: concat
    dropout: 0.075
    loss: cross_entropy

pseudo_label:
  enabled: false
  source: unlabeled
  confidence: 0.9

# Settings of other sections: this recipe's value, and the one that the next recipe puts back.
changes:
  ensemble.combine: [vote, stack]
  ensemble.whole_post: [["*"], []]
  ensemble.thresholds.*: [0.5, null]
  augment.paraphrase.enabled: [false, true]
  augment.translate.enabled: [true, false]
  augment.translate.posts: [all, rare]
  augment.translate.pairs: [[[arb, tur]], null]
