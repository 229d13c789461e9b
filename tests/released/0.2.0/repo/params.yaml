# tailfold's docs/params.md has every setting. `tailfold use RECIPE` swaps the members.

seed: 42

# The folder of splits, and how its files are saved.
data:
  path: data

# A task is binary, multilabel or multiclass. Under a `gate`, it learns from gate-positive posts only.
tasks:
  bad:
    kind: binary
    labels: [bad]
  labels:
    kind: multilabel
    labels: [red, blue]
    gate: bad
  pet:
    kind: multiclass
    labels: [cat, dog, fox]
    column: pet
    gate: bad

preprocess: {}  # every cleaning step is on; `emoji: false` would turn one off

ensemble:
  gate: hard  # hard: no labels under a negative gate; soft: multiply the probabilities
  combine: stack  # or vote, for the mean over all fold models
  tuning: expected_f1  # or per_label or per_language, which search the out-of-fold labels
  thresholds: {bad: null, labels: null, pet: null}  # a number fixes a task's
  precision:     # such as {LABEL: 0.9}, for "at least 90% precise"
    blue: 0.5
  forced_argmax: false  # true gives a gate-positive post at least its likeliest label

# The models that vote. Character n-grams alone need no download.
members:
  ngram:
    kind: ngram
    folds: 2
    longest: 3
  frozen:
    kind: frozen
    model: encoder
    folds: 2
    max_length: 32
    hidden: 8
    epochs: 30
    learning_rate: 0.05
    dropout: 0.1
  finetune:
    kind: finetune
    model: encoder
    folds: 2
    max_length: 32
    epochs: 12
    patience:
    learning_rate: 0.01
    head_learning_rate: 0.01
    train_embeddings: true
  lora:
    kind: finetune
    model: encoder
    folds: 2
    max_length: 32
    epochs: 12
    patience:
    learning_rate: 0.01
    head_learning_rate: 0.01
    lora: 2
  imported:
    kind: imported
    file: colleague.csv
pseudo_label:
  enabled: false
  source: unlabeled  # or test, as in PolaFusion
  confidence: 0.9  # 0 takes every post

# Synthetic posts for rare labels. Nothing is sent until you name an OpenAI-compatible endpoint.
augment:
  plan:
    scores: imported/f1.csv
    others:
      ratio: 0.95
      f1: 0.6
  paraphrase: {enabled: true}
  translate: {enabled: false}
  imported: []  # files of synthetic posts in imported/
  llm: {base_url: http://127.0.0.1:45599/v1, model: small, max_requests: 20000, 
      attempts: 3, extra: {}}

definitions: {}  # what each label means, for the LLM

submission: {}  # other names for the tasks' files in submissions/
