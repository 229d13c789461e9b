"""Whether student/ gives the same labels without tailfold: in Transformers, or in ONNX Runtime.

Run it in the repo, after `student.py expected`, with a Python that has only Transformers and
torch. With `onnx` as its argument, it needs onnxscript and onnxruntime too.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline


def in_transformers(texts: list[str]) -> list[set[str]]:
    classify = pipeline("text-classification", "student", top_k=None, truncation=True)
    answers = classify(texts, batch_size=8)
    return [{each["label"] for each in post if each["score"] >= 0.5} for post in answers]


def in_onnx_runtime(texts: list[str]) -> list[set[str]]:
    from onnxruntime import InferenceSession

    model = AutoModelForSequenceClassification.from_pretrained("student")
    tokenizer = AutoTokenizer.from_pretrained("student")
    example = dict(tokenizer(["Some post", "A longer post"], padding=True, return_tensors="pt"))
    shapes = {name: {0: "posts", 1: "tokens"} for name in example}
    with TemporaryDirectory() as folder:
        torch.onnx.export(model, (), f"{folder}/model.onnx", kwargs=example, dynamic_shapes=shapes)
        session, logits = InferenceSession(f"{folder}/model.onnx"), []
        for start in range(0, len(texts), 8):
            batch = tokenizer(texts[start : start + 8], padding=True, truncation=True)
            logits += list(session.run(None, {k: np.array(v) for k, v in batch.items()})[0])
    return [{model.config.id2label[n] for n in np.flatnonzero(post >= 0)} for post in logits]


if __name__ == "__main__":
    expected = json.loads(Path("build/expected.json").read_bytes())
    found = (in_onnx_runtime if sys.argv[1:] == ["onnx"] else in_transformers)(expected["texts"])
    for label, flags in expected["flags"].items():
        same = sum((label in post) == flag for post, flag in zip(found, flags, strict=True))
        print(f"{label}: the same for {same:,} of {len(flags):,} posts, with {sum(flags):,} flags")
