# Each stage's deps name the code that it runs, so an edit reruns no more than it must.
stages:
  check:
    desc: Validate params.yaml before any work.
    cmd: python src/run_stage.py check
    params:
      - params.yaml:
    deps:
      - src/tailfold/stages/check.py
      - src/tailfold/augment/settings.py
      - src/tailfold/data/settings.py
      - src/tailfold/ensemble/settings.py
      - src/tailfold/evaluation/settings.py
      - src/tailfold/members/settings.py
      - src/tailfold/params.py
      - src/tailfold/schema.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - build/checked
      - build/encoders

  preprocess:
    desc: Read and clean the posts, and mark duplicates.
    cmd: python src/run_stage.py preprocess
    params: [data, tasks, preprocess]
    deps:
      - build/checked
      - ${data.path}
      - src/tailfold/presets/languages.yaml
      - src/tailfold/stages/preprocess.py
      - src/tailfold/data/cleaning.py
      - src/tailfold/data/languages.py
      - src/tailfold/data/posts.py
      - src/tailfold/data/reading.py
      - src/tailfold/data/settings.py
      - src/tailfold/data/tables.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - build/posts/train.parquet
      - build/posts/dev.parquet
      - build/posts/test.parquet
      - build/posts/unlabeled.parquet
      - build/gold/dev.parquet
      - build/gold/test.parquet
      - build/counts/preprocess.json

  imbalance:
    desc: Count each label in each language.
    cmd: python src/run_stage.py imbalance
    params: [tasks]
    deps:
      - build/posts/train.parquet
      - src/tailfold/stages/imbalance.py
      - src/tailfold/data/imbalance.py
      - src/tailfold/evaluation/heatmap.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - metrics/imbalance.csv: {cache: false}
      - metrics/imbalance.png: {cache: false}

  probe:
    desc: Find the labels that a quick n-gram model misses.
    cmd: python src/run_stage.py probe
    params: [seed, tasks]
    deps:
      - build/posts/train.parquet
      - src/tailfold/stages/probe.py
      - src/tailfold/data/folds.py
      - src/tailfold/ensemble/decision.py
      - src/tailfold/ensemble/settings.py
      - src/tailfold/ensemble/stacking.py
      - src/tailfold/ensemble/thresholds.py
      - src/tailfold/ensemble/voting.py
      - src/tailfold/evaluation/f1.py
      - src/tailfold/evaluation/scores.py
      - src/tailfold/members/ngram
      - src/tailfold/members/settings.py
      - src/tailfold/members/stored.py
      - src/tailfold/members/training_set.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - build/probe.csv

  plan:
    desc: Plan synthetic posts for labels that are both rare and missed.
    cmd: python src/run_stage.py plan
    params: [seed, tasks, definitions, augment.plan, augment.paraphrase.enabled, augment.translate]
    deps:
      - prompts.yaml
      - src/tailfold/presets/languages.yaml
      - build/posts/train.parquet
      - ${augment.plan.scores}
      - src/tailfold/stages/plan.py
      - src/tailfold/augment/jobs.py
      - src/tailfold/augment/plan.py
      - src/tailfold/augment/prompts.py
      - src/tailfold/augment/settings.py
      - src/tailfold/data/imbalance.py
      - src/tailfold/data/languages.py
      - src/tailfold/data/tables.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - build/plan.csv
      - build/requests.csv

  generate:
    desc: Ask an LLM for the planned rewrites and translations, if an endpoint is named.
    cmd: python src/run_stage.py generate
    params:
      - seed
      - tasks
      - definitions
      - preprocess
      - augment.paraphrase
      - augment.translate
      - augment.llm.base_url
      - augment.llm.model
      - augment.llm.max_requests
      - augment.llm.attempts
      - augment.llm.extra
    deps:
      - build/posts/train.parquet
      - build/plan.csv
      - build/requests.csv
      - prompts.yaml
      - src/tailfold/presets/languages.yaml
      - src/tailfold/stages/generate.py
      - src/tailfold/augment/client.py
      - src/tailfold/augment/endpoint.py
      - src/tailfold/augment/filters.py
      - src/tailfold/augment/generation.py
      - src/tailfold/augment/jobs.py
      - src/tailfold/augment/prompts.py
      - src/tailfold/augment/replies.py
      - src/tailfold/augment/scripts.py
      - src/tailfold/augment/settings.py
      - src/tailfold/data/cleaning.py
      - src/tailfold/data/languages.py
      - src/tailfold/data/posts.py
      - src/tailfold/data/settings.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - build/replies.parquet

  filter:
    desc: Turn usable replies and imported files into synthetic posts.
    cmd: python src/run_stage.py filter
    params: [tasks, preprocess, augment.imported]
    deps:
      - build/posts/train.parquet
      - build/posts/dev.parquet
      - build/posts/test.parquet
      - build/requests.csv
      - build/replies.parquet
      - imported
      - src/tailfold/presets/languages.yaml
      - src/tailfold/stages/filter.py
      - src/tailfold/augment/filters.py
      - src/tailfold/augment/importing.py
      - src/tailfold/augment/jobs.py
      - src/tailfold/augment/replies.py
      - src/tailfold/augment/scripts.py
      - src/tailfold/augment/settings.py
      - src/tailfold/data/cleaning.py
      - src/tailfold/data/languages.py
      - src/tailfold/data/posts.py
      - src/tailfold/data/reading.py
      - src/tailfold/data/settings.py
      - src/tailfold/data/tables.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - build/synthetic.parquet
      - build/counts/filter.json
      - metrics/augmentation.csv: {cache: false}

  diagnose:
    desc: Show how far the synthetic posts lie from the real ones.
    cmd: python src/run_stage.py diagnose
    params: [seed]
    deps:
      - build/posts/train.parquet
      - build/synthetic.parquet
      - src/tailfold/stages/diagnose.py
      - src/tailfold/augment/likeness.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - metrics/synthetic: {cache: false}

  embed:
    foreach: ${members}
    do:
      desc: Run a frozen member's encoder over the posts that it has not yet seen.
      cmd: python src/run_stage.py embed ${key}
      deps:
        - build/encoders/${key}.json
        - build/posts
        - build/synthetic.parquet
        - src/tailfold/stages/embed.py
        - src/tailfold/members/embeddings.py
        - src/tailfold/members/encoder
        - src/tailfold/members/settings.py
        - src/tailfold/params.py
        - src/tailfold/stages/store.py
        - src/tailfold/tasks.py
      outs:
        - build/embeddings/${key}

  train:
    foreach: ${members}
    do:
      desc: Train a member's fold models.
      cmd: python src/run_stage.py train ${key} 1
      params: [seed, tasks, "members.${key}"]
      deps:
        - build/posts/train.parquet
        - build/synthetic.parquet
        - build/embeddings/${key}/train.arrow
        - build/embeddings/${key}/synthetic.arrow
        - src/tailfold/members/${item.kind}
        - src/tailfold/stages/train.py
        - src/tailfold/data/folds.py
        - src/tailfold/evaluation/f1.py
        - src/tailfold/members/embeddings.py
        - src/tailfold/members/encoder
        - src/tailfold/members/kinds.py
        - src/tailfold/members/settings.py
        - src/tailfold/members/stored.py
        - src/tailfold/members/training_set.py
        - src/tailfold/params.py
        - src/tailfold/stages/store.py
        - src/tailfold/tasks.py
      outs:
        - build/round1/models/${key}

  predict:
    foreach: ${members}
    do:
      desc: Score dev, test and unlabelled posts from the stored weights.
      cmd: python src/run_stage.py predict ${key} 1
      params: [tasks]
      deps:
        - build/round1/models/${key}
        - build/posts/dev.parquet
        - build/posts/test.parquet
        - build/posts/unlabeled.parquet
        - build/embeddings/${key}/dev.arrow
        - build/embeddings/${key}/test.arrow
        - build/embeddings/${key}/unlabeled.arrow
        - src/tailfold/members/${item.kind}
        - src/tailfold/stages/predict.py
        - src/tailfold/data/folds.py
        - src/tailfold/members/embeddings.py
        - src/tailfold/members/encoder
        - src/tailfold/members/kinds.py
        - src/tailfold/members/settings.py
        - src/tailfold/members/stored.py
        - src/tailfold/members/training_set.py
        - src/tailfold/params.py
        - src/tailfold/stages/store.py
        - src/tailfold/tasks.py
      outs:
        - build/round1/predictions/${key}

  import_members:
    desc: Read and check the probabilities of imported members.
    cmd: python src/run_stage.py import_members
    params: [tasks, members]
    deps:
      - build/posts
      - build/gold/dev.parquet
      - imported
      - src/tailfold/stages/import_members.py
      - src/tailfold/data/languages.py
      - src/tailfold/data/reading.py
      - src/tailfold/data/tables.py
      - src/tailfold/members/imported
      - src/tailfold/members/settings.py
      - src/tailfold/members/stored.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - build/imported

  ensemble:
    desc: Combine the members, and decide on labels.
    cmd: python src/run_stage.py ensemble 1
    params: [seed, tasks, members, ensemble]
    deps:
      - build/imported
      - build/posts/train.parquet
      - build/round1/predictions
      - src/tailfold/stages/ensemble.py
      - src/tailfold/data/folds.py
      - src/tailfold/ensemble/decision.py
      - src/tailfold/ensemble/settings.py
      - src/tailfold/ensemble/stacking.py
      - src/tailfold/ensemble/thresholds.py
      - src/tailfold/ensemble/voting.py
      - src/tailfold/members/settings.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - build/round1/ensemble

  pseudo_label:
    desc: Make training posts of confident predictions.
    cmd: python src/run_stage.py pseudo_label
    params: [tasks, pseudo_label]
    deps:
      - build/posts
      - build/round1/ensemble
      - src/tailfold/stages/pseudo_label.py
      - src/tailfold/ensemble/pseudo.py
      - src/tailfold/ensemble/settings.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - build/pseudo.parquet
      - build/counts/pseudo_label.json

  retrain:
    foreach: ${members}
    do:
      desc: Train again with the pseudo-labelled posts, if there are any.
      cmd: python src/run_stage.py train ${key} 2
      params: [seed, tasks, "members.${key}"]
      deps:
        - build/posts/train.parquet
        - build/synthetic.parquet
        - build/pseudo.parquet
        - build/embeddings/${key}/train.arrow
        - build/embeddings/${key}/synthetic.arrow
        - build/embeddings/${key}/${pseudo_label.source}.arrow
        - src/tailfold/members/${item.kind}
        - src/tailfold/stages/train.py
        - src/tailfold/data/folds.py
        - src/tailfold/evaluation/f1.py
        - src/tailfold/members/embeddings.py
        - src/tailfold/members/encoder
        - src/tailfold/members/kinds.py
        - src/tailfold/members/settings.py
        - src/tailfold/members/stored.py
        - src/tailfold/members/training_set.py
        - src/tailfold/params.py
        - src/tailfold/stages/store.py
        - src/tailfold/tasks.py
      outs:
        - build/round2/models/${key}

  repredict:
    foreach: ${members}
    do:
      desc: Score the posts with the retrained member.
      cmd: python src/run_stage.py predict ${key} 2
      params: [tasks]
      deps:
        - build/round2/models/${key}
        - build/posts/dev.parquet
        - build/posts/test.parquet
        - build/posts/unlabeled.parquet
        - build/embeddings/${key}/dev.arrow
        - build/embeddings/${key}/test.arrow
        - build/embeddings/${key}/unlabeled.arrow
        - src/tailfold/members/${item.kind}
        - src/tailfold/stages/predict.py
        - src/tailfold/data/folds.py
        - src/tailfold/members/embeddings.py
        - src/tailfold/members/encoder
        - src/tailfold/members/kinds.py
        - src/tailfold/members/settings.py
        - src/tailfold/members/stored.py
        - src/tailfold/members/training_set.py
        - src/tailfold/params.py
        - src/tailfold/stages/store.py
        - src/tailfold/tasks.py
      outs:
        - build/round2/predictions/${key}

  reensemble:
    desc: Combine and decide with the retrained members.
    cmd: python src/run_stage.py ensemble 2
    params: [seed, tasks, members, ensemble]
    deps:
      - build/imported
      - build/posts/train.parquet
      - build/pseudo.parquet
      - build/round2/predictions
      - src/tailfold/stages/ensemble.py
      - src/tailfold/data/folds.py
      - src/tailfold/ensemble/decision.py
      - src/tailfold/ensemble/settings.py
      - src/tailfold/ensemble/stacking.py
      - src/tailfold/ensemble/thresholds.py
      - src/tailfold/ensemble/voting.py
      - src/tailfold/members/settings.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - build/round2/ensemble

  evaluate:
    desc: Score the ensemble, and write plots and submissions.
    cmd: python src/run_stage.py evaluate
    params: [tasks, members, pseudo_label, submission]
    deps:
      - build/posts/train.parquet
      - build/gold
      - build/counts
      - build/imported
      - build/pseudo.parquet
      - build/round1/predictions
      - build/round1/ensemble
      - build/round2/predictions
      - build/round2/ensemble
      - src/tailfold/stages/evaluate.py
      - src/tailfold/data/languages.py
      - src/tailfold/data/reading.py
      - src/tailfold/data/tables.py
      - src/tailfold/ensemble/settings.py
      - src/tailfold/evaluation/f1.py
      - src/tailfold/evaluation/heatmap.py
      - src/tailfold/evaluation/scores.py
      - src/tailfold/evaluation/settings.py
      - src/tailfold/evaluation/submissions.py
      - src/tailfold/members/settings.py
      - src/tailfold/params.py
      - src/tailfold/stages/store.py
      - src/tailfold/tasks.py
    outs:
      - submissions
      - metrics/summary.txt: {cache: false}
      - metrics/languages.csv: {cache: false}
      - metrics/labels.csv: {cache: false}
      - metrics/rows.csv: {cache: false}
      - metrics/oof_by_language.csv: {cache: false}
      - metrics/f1.png: {cache: false}
    metrics:
      - metrics/scores.json: {cache: false}

plots:
  - metrics/imbalance.png
  - metrics/f1.png
  - metrics/oof_by_language.csv:
      template: bar_horizontal
      x: macro_f1
      y: name
      y_label: task and language
      title: Out-of-fold macro-F1
