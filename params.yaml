# Every setting is described in docs/params.md. `tailfold use PRESET` swaps whole sections.

seed: 42

data:
  path: data/sample  # holds train, dev, test and unlabeled, each as SPLIT.csv or SPLIT/LANGUAGE.csv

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

preprocess:
  ftfy: true  # mend broken encodings
  disguises: true  # undo invisible characters, look-alike letters, h4te and h a t e
  whitespace: true
  mentions: true  # these three become placeholders in the post's language
  links: true
  retweets: true
  emoji: true  # as words

augment:
  plan:
    scores: build/probe.csv  # or your own file with language, label and f1
    # A label is augmented where it is rarer than `ratio` and scores under `f1`.
    binary: {ratio: 0.3, f1: 0.78}
    others: {ratio: 0.25, f1: 0.6}
  paraphrase:
    enabled: true
  translate:
    enabled: false
    posts: rare  # the planned labels only, or all
    pairs: null  # any two languages of train, or a list such as [[arb, tur]]
  imported: []  # files of synthetic posts in imported/
  llm:
    base_url: null  # nothing is sent until you name an OpenAI-compatible endpoint
    model: null  # the key comes from OPENAI_API_KEY
    max_requests: 20000
    attempts: 3  # for a post whose reply is rejected
    extra: {}  # further fields of each request

# The models that vote. These are sized for a first run on a small data set.
members:
  ngram:
    kind: ngram
    folds: 3
  minilm:
    kind: finetune
    model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    folds: 2
    epochs: 3
    batch_size: 16
    learning_rate: 1.0e-4
    top_layers: 3  # null trains them all
    pooling: mean  # cls, mean or concat
    loss: bce  # bce, focal or cross_entropy

ensemble:
  gate: hard  # hard: no labels under a negative gate; soft: multiply the probabilities
  combine: stack  # or vote, for the mean over all fold models
  tuning: expected_f1  # or per_label or per_language, which search the out-of-fold labels
  thresholds: {polarization: null, type: null, manifestation: null}  # a number fixes a task's
  precision: {}  # such as {religious: 0.9}, for "at least 90% precise"
  recall: {}  # such as {religious: 0.95}, for "catch at least 95%"
  forced_argmax: false  # true gives a gate-positive post at least its likeliest label
  whole_post: []  # labels or tasks about a post as a whole; others hold if one sentence has them

pseudo_label:
  enabled: true
  source: unlabeled  # or test, as in PolaFusion
  confidence: 0.7  # 0 takes every post

# One small model that imitates the ensemble, in student/. It needs only Transformers.
distill:
  enabled: false
  model: sentence-transformers/LaBSE  # cut to its lowest layer; any other model is kept whole

# Each task's {name} in the paths of submissions/.
submission: {polarization: subtask_1, type: subtask_2, manifestation: subtask_3}

submission_files:
  path: "{name}.zip/{name}/pred_{language}.csv"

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
