import json

import pandas as pd
import pytest
from huggingface_hub import ModelCard
from ruamel.yaml import YAML
from sklearn.metrics import precision_score, recall_score

from tailfold.evaluation.model_card import table
from tailfold.evaluation.scores import PREDICTED


@pytest.mark.pipeline
def test_the_hub_reads_the_card_and_its_figures_are_the_pipelines(finished, sample):
    card = ModelCard.load(finished.path / "model/README.md")
    found = {(r.dataset_split, r.task_name): r.metric_value for r in card.data.eval_results}
    scores = {(s, t): row["macro_f1"] for s, by in finished.scores.items() for t, row in by.items()}
    assert found == pytest.approx(scores, abs=1e-4)
    assert {"en", "tr"} < set(card.data.language) and card.data.base_model is None  # a local folder

    test = pd.read_parquet(finished.path / "build/scored.parquet").query("split == 'test'")
    labels = test["type:political"], test[f"{PREDICTED}type:political"]
    row = (
        f"| {labels[0].sum():.0f} | {precision_score(*labels):.3f} | {recall_score(*labels):.3f} |"
    )
    assert row in card.text
    padding = json.loads((finished.path / "metrics/audit.json").read_text())["padding"]
    assert f"{padding['flagged']} of {padding['trials']}" in card.text
    outputs = YAML(typ="safe").load(finished.path / "dvc.lock")["stages"]["imbalance"]["deps"]
    assert {each["path"]: each["md5"] for each in outputs}["build/posts/train.parquet"] in card.text
    assert not [text for text in sample["text"] if text in card.content]


def test_a_label_stays_text():
    row = table(["label"], [["<b>a|b</b>\n[c](d) _e_ f_g"]]).splitlines()[-1]
    assert row == r"| \<b\>a\|b\</b\> \[c\](d) \_e\_ f_g |"
