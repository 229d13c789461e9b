data:
  path: data/polar  # holds train, dev, test and unlabeled, each as SPLIT.csv or SPLIT/LANGUAGE.csv

# A task is binary, multilabel or multiclass. Under a `gate`, it learns from gate-positive posts only.
tasks:
  polarization:
    kind: binary
    labels: [polarization]
  type:
    kind: multilabel
    gate: polarization
    labels: [political, racial/ethnic, religious, gender/sexual, other]
  manifestation:
    kind: multilabel
    gate: polarization
    labels: [stereotype, vilification, dehumanization, extreme_language, lack_of_empathy, invalidation]

# What each label means, for the LLM that writes synthetic posts.
definitions:
  polarization: divisive hostility that sets one group against another
  political: aimed at a party, its voters or an ideology
  racial/ethnic: aimed at a race, ethnic group or nationality
  religious: aimed at a faith or its followers
  gender/sexual: aimed at a gender or sexual orientation
  other: aimed at some other group, such as the press or a social class
  stereotype: treats a trait as true of a whole group
  vilification: paints the target as evil or corrupt
  dehumanization: likens the target to animals, disease or things
  extreme_language: speaks in absolutes or with great aggression
  lack_of_empathy: shrugs at the target's suffering
  invalidation: denies the target's experience or identity

ensemble:
  gate: hard  # hard: no labels under a negative gate; soft: multiply the probabilities
  combine: stack  # or vote, for the mean over all fold models
  tuning: expected_f1  # or per_label or per_language, which search the out-of-fold labels
  thresholds: {polarization: null, type: null, manifestation: null}  # a number fixes a task's
  precision: {}  # such as {religious: 0.9}, for "at least 90% precise"
  recall: {}  # such as {religious: 0.95}, for "catch at least 95%"
  forced_argmax: false  # true gives a gate-positive post at least its likeliest label
  whole_post: []  # labels or tasks about a post as a whole; others hold if one sentence has them

# Each task's {name} in the paths of submissions/.
submission: {polarization: subtask_1, type: subtask_2, manifestation: subtask_3}

submission_files:
  path: "{name}.zip/{name}/pred_{language}.csv"
