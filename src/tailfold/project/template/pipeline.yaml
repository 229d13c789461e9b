# Written by tailfold from its project/template/pipeline.yaml.
# `check` notes each stage's code in build/code, and each member's settings, model and code in
# build/members, so a change to any of them reruns no more than it must.
stages:
  check:
    desc: Validate params.yaml before any work, and note which code each stage runs.
    cmd: {{ run }} check{{ "" if checkout else " " + edition }}
    always_changed: true  # the code, or a model in a local folder, may have changed
    outs:
      - build/checked: {persist: true}  # so that it is never skipped for an earlier run
      - build/code
      - build/members
      - build/encoders
      - build/student.json
      - models.lock: {cache: false, persist: true}

  preprocess:
    desc: Read and clean the posts, and mark duplicates.
    cmd: {{ run }} preprocess
    params: [data, tasks, preprocess]
    deps:
      - build/checked
      - ${data.path}
      - build/code/preprocess.json
    outs:
      - build/posts
      - build/raw
      - build/gold
      - build/languages.safetensors
      - build/agreement.json
      - build/counts/preprocess.json

  imbalance:
    desc: Count each label in each language.
    cmd: {{ run }} imbalance
    params: [tasks]
    deps:
      - build/posts/train.parquet
      - build/code/imbalance.json
    outs:
      - metrics/imbalance.csv: {cache: false}
      - metrics/imbalance.png: {cache: false}
      - metrics/conflicts.csv: {cache: false}

  probe:
    desc: Find the labels that a quick n-gram model misses, and its learning curve.
    cmd: {{ run }} probe
    params: [seed, tasks]
    deps:
      - build/posts/train.parquet
      - build/languages.safetensors
      - build/code/probe.json
    outs:
      - build/probe.csv
      - build/learning_curve.csv

  plan:
    desc: Plan synthetic posts for labels that are both rare and missed.
    cmd: {{ run }} plan
    params: [seed, tasks, definitions, augment.plan, augment.paraphrase.enabled, augment.translate]
    deps:
      - prompts.yaml
      - build/code/plan.json
      - build/posts/train.parquet
      - ${augment.plan.scores}
    outs:
      - build/plan.csv
      - build/requests.csv

  generate:
    desc: Ask an LLM for the planned rewrites and translations, if an endpoint is named.
    cmd: {{ run }} generate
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
      - build/code/generate.json
    outs:
      - build/replies.parquet

  filter:
    desc: Turn usable replies and imported files into synthetic posts.
    cmd: {{ run }} filter
    params: [tasks, preprocess, augment.imported]
    deps:
      - build/posts/train.parquet
      - build/posts/dev.parquet
      - build/posts/test.parquet
      - build/requests.csv
      - build/replies.parquet
      - imported
      - build/code/filter.json
    outs:
      - build/synthetic.parquet
      - build/counts/filter.json
      - metrics/augmentation.csv: {cache: false}

  diagnose:
    desc: Show how far the synthetic posts lie from the real ones, and what they do for the probe.
    cmd: {{ run }} diagnose
    params: [seed, tasks]
    deps:
      - build/probe.csv
      - build/posts/train.parquet
      - build/synthetic.parquet
      - build/languages.safetensors
      - build/code/diagnose.json
    outs:
      - metrics/synthetic: {cache: false}

  embed:
    foreach: ${members}
    do:
      desc: Run a frozen member's encoder over the posts that it has not yet seen.
      cmd: {{ run }} embed ${key}
      deps:
        - build/encoders/${key}.json
        - build/posts
        - build/synthetic.parquet
      outs:
        - build/embeddings/${key}

  train:
    foreach: ${members}
    do:
      desc: Train a member's fold models.
      cmd: {{ run }} train ${key} 1
      params: [seed, tasks]
      deps:
        - build/posts/train.parquet
        - build/synthetic.parquet
        - build/embeddings/${key}/train.arrow
        - build/embeddings/${key}/synthetic.arrow
        - build/languages.safetensors
        - build/members/${key}.json
      outs:
        - build/round1/models/${key}

  predict:
    foreach: ${members}
    do:
      desc: Score dev, test and unlabelled posts from the stored weights.
      cmd: {{ run }} predict ${key} 1
      params: [tasks]
      deps:
        - build/round1/models/${key}
        - build/posts
        - build/embeddings/${key}
        - build/languages.safetensors
        - build/members/${key}.json
      outs:
        - build/round1/predictions/${key}

  ensemble:
    desc: Combine the members, and decide on labels.
    cmd: {{ run }} ensemble 1
    params: [seed, tasks, members, ensemble]
    deps:
      - build/gold/dev.parquet
      - build/posts/train.parquet
      - build/round1/predictions
      - build/code/ensemble.json
    outs:
      - build/round1/ensemble

  pseudo_label:
    desc: Make training posts of confident predictions.
    cmd: {{ run }} pseudo_label
    params: [tasks, pseudo_label]
    deps:
      - build/posts
      - build/round1/ensemble
      - build/code/pseudo_label.json
    outs:
      - build/pseudo.parquet
      - build/counts/pseudo_label.json

  retrain:
    foreach: ${members}
    do:
      desc: Train again with the pseudo-labelled posts, if there are any.
      cmd: {{ run }} train ${key} 2
      params: [seed, tasks]
      deps:
        - build/posts/train.parquet
        - build/synthetic.parquet
        - build/pseudo.parquet
        - build/embeddings/${key}/train.arrow
        - build/embeddings/${key}/synthetic.arrow
        - build/embeddings/${key}/${pseudo_label.source}.arrow
        - build/languages.safetensors
        - build/members/${key}.json
      outs:
        - build/round2/models/${key}

  repredict:
    foreach: ${members}
    do:
      desc: Score the posts with the retrained member.
      cmd: {{ run }} predict ${key} 2
      params: [tasks]
      deps:
        - build/round2/models/${key}
        - build/posts
        - build/embeddings/${key}
        - build/languages.safetensors
        - build/members/${key}.json
      outs:
        - build/round2/predictions/${key}

  reensemble:
    desc: Combine and decide with the retrained members.
    cmd: {{ run }} ensemble 2
    params: [seed, tasks, members, ensemble]
    deps:
      - build/gold/dev.parquet
      - build/posts/train.parquet
      - build/pseudo.parquet
      - build/round2/predictions
      - build/code/ensemble.json
    outs:
      - build/round2/ensemble

  bundle:
    desc: Put the members' weights in the exported model.
    cmd: {{ run }} bundle
    params: [members]
    deps:
      - build/pseudo.parquet
      - build/round1/models
      - build/round2/models
      - build/code/bundle.json
    outs:
      - model/members

  export:
    desc: Complete the exported model with its cleaning, stacker and thresholds.
    cmd: {{ run }} export
    params: [data, tasks, preprocess, members]
    deps:
      - build/posts/train.parquet
      - build/pseudo.parquet
      - build/round1/ensemble
      - build/round2/ensemble
      - build/languages.safetensors
      - build/code/export.json
    outs:
      - model/languages.safetensors
      - model/model.json

  audit:
    desc: Try the exported model on single words, and on padded and disguised posts.
    cmd: {{ run }} audit
    params: [seed]
    deps:
      - model/members
      - model/model.json
      - model/languages.safetensors
      - build/posts
      - build/pseudo.parquet
      - build/round1/ensemble
      - build/round2/ensemble
      - build/code/audit.json
    outs:
      - build/words.parquet
    metrics:
      - metrics/audit.json: {cache: false}

  evaluate:
    desc: Score the ensemble, and write plots and submissions.
    cmd: {{ run }} evaluate
    params:
      - params.yaml:  # all of it, since submission_files may be left out
    deps:
      - build/posts
      - build/gold
      - build/counts
      - build/pseudo.parquet
      - build/round1/predictions
      - build/round1/ensemble
      - build/round2/predictions
      - build/round2/ensemble
      - build/code/evaluate.json
    outs:
      - submissions
      - build/scored.parquet
      - build/decided.parquet
      - build/whole_test.parquet
      - metrics/summary.txt: {cache: false}
      - metrics/languages.csv: {cache: false}
      - metrics/labels.csv: {cache: false}
      - metrics/rows.csv: {cache: false}
      - metrics/copies.csv: {cache: false}
      - metrics/oof_by_language.csv: {cache: false}
      - metrics/f1.png: {cache: false}
    metrics:
      - metrics/scores.json: {cache: false}

  distill:
    desc: Train one small model on the ensemble's probabilities, if distill.enabled.
    cmd: {{ run }} distill
    params: [seed]
    deps:
      - build/student.json
      - build/posts
      - build/raw
      - build/synthetic.parquet
      - build/pseudo.parquet
      - build/round1/ensemble
      - build/round2/ensemble
      - build/scored.parquet
      - model/members
      - model/model.json
      - model/languages.safetensors
      - metrics/scores.json
      - build/code/distill.json
    outs:
      - student
      - metrics/student.json: {cache: false}

  weigh:
    desc: Find what each member adds to the others.
    cmd: {{ run }} weigh
    params: [seed, tasks, members, ensemble.combine]
    deps:
      - build/posts/train.parquet
      - build/round1/predictions
      - build/code/weigh.json
    outs:
      - build/contributions.csv

  report:
    desc: Put the results on one page, and in the model card.
    cmd: {{ run }} report
    params: [data, tasks]
    deps:
      - build/posts/train.parquet
      - build/pseudo.parquet
      - build/round1/ensemble
      - build/round2/ensemble
      - build/scored.parquet
      - build/decided.parquet
      - build/whole_test.parquet
      - build/contributions.csv
      - build/learning_curve.csv
      - build/words.parquet
      - build/agreement.json
      - metrics/audit.json
      - metrics/scores.json
      - metrics/summary.txt
      - metrics/labels.csv
      - metrics/rows.csv
      - metrics/imbalance.png
      - metrics/f1.png
      - metrics/synthetic
      - metrics/student.json
      - model/members
      - model/model.json
      - build/code/report.json
    outs:
      - metrics/report.html  # kept by DVC and not by git, since it quotes posts
      - metrics/doubtful.csv  # likewise
      - model/README.md

plots:
  - metrics/imbalance.png
  - metrics/f1.png
  - metrics/oof_by_language.csv:
      template: bar_horizontal
      x: macro_f1
      y: name
      y_label: task and language
      title: Out-of-fold macro-F1
