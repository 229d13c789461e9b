# tailfold's docs/params.md has every setting. `tailfold use RECIPE` swaps the members.

seed: 42

# The folder of splits, and how its files are saved.
{{ data }}
# A task is binary, multilabel or multiclass. Under a `gate`, it learns from gate-positive posts only.
{{ tasks }}
preprocess:
  ftfy: true
  disguises: true  # invisible characters, look-alike letters, h4te and h a t e
  whitespace: true
  mentions: true
  links: true
  retweets: true
  emoji: true

ensemble:
  gate: hard  # hard: no labels under a negative gate; soft: multiply the probabilities
  combine: stack  # or vote, for the mean over all fold models
  tuning: expected_f1  # or per_label or per_language, which search the out-of-fold labels
  thresholds: {{ thresholds }}  # a number fixes a task's
  precision: {}  # such as {LABEL: 0.9}, for "at least 90% precise"
  recall: {}  # such as {LABEL: 0.95}, for "catch at least 95%"
  forced_argmax: false  # true gives a gate-positive post at least its likeliest label
  whole_post: []  # labels or tasks about a post as a whole; others hold if one sentence has them

members: {}

pseudo_label: {}

# One small model that imitates the ensemble, in student/. It needs only Transformers.
distill:
  enabled: false
  model: sentence-transformers/LaBSE  # cut to its lowest layer; any other model is kept whole

# Synthetic posts for rare labels. Nothing is sent until you name an OpenAI-compatible endpoint.
augment:
  plan: {scores: build/probe.csv}
  paraphrase: {enabled: true}
  translate: {enabled: false}
  imported: []  # files of synthetic posts in imported/
  llm: {base_url: null, model: null, max_requests: 20000, attempts: 3, extra: {}}

definitions: {}  # what each label means, for the LLM

submission: {}  # other names for the tasks' files in submissions/
