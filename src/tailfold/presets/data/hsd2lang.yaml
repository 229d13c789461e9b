data:
  path: data/hsd2lang  # train/tr/ holds the three topics' files, train/ar/ the Arabic one; test/ alike
  text: text  # these and the label's `column` are the headers in your copy
  id: id

tasks:
  hateful:
    kind: binary
    labels: [hateful]
    column: label

# What each label means, for the LLM that writes synthetic posts.
definitions:
  hateful: attacks a group, such as refugees, for its ethnicity, nationality or religion

ensemble:
  gate: hard  # hard: no labels under a negative gate; soft: multiply the probabilities
  combine: stack  # or vote, for the mean over all fold models
  tuning: expected_f1  # or per_label or per_language, which search the out-of-fold labels
  thresholds: {hateful: null}  # a number fixes a task's
  precision: {}  # such as {hateful: 0.9}, for "at least 90% precise"
  recall: {}  # such as {hateful: 0.95}, for "catch at least 95%"
  forced_argmax: false  # true gives a gate-positive post at least its likeliest label
  whole_post: []  # labels or tasks about a post as a whole; others hold if one sentence has them

submission: {}

submission_files:
  path: "{language}.csv"
  id: ID
  label: Prediction
