"""What tailfold is measured against: Hugging Face's Trainer, and a plain Transformers pass."""

from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    logging,
)
from transformers.trainer_pt_utils import LengthGroupedSampler

from tailfold.members.encoder.hardware import Hardware

BATCH_SIZE, MAX_LENGTH = 16, 128
logging.set_verbosity_error()
logging.disable_progress_bar()


def classifier(model: str, labels: int, dtype: torch.dtype = torch.float32) -> Any:
    """Spared, like ours, the Hub's kernels and cuDNN's planning for every batch shape."""
    torch.backends.cuda.enable_cudnn_sdp(False)
    outputs = {"num_labels": labels, "problem_type": "multi_label_classification"}
    return AutoModelForSequenceClassification.from_pretrained(
        model, dtype=dtype, use_kernels=False, **outputs
    )


def grouped_batches(lengths: np.ndarray) -> list[np.ndarray]:
    """The batches of Trainer's own grouping by length."""
    generator = torch.Generator().manual_seed(0)
    order = list(LengthGroupedSampler(BATCH_SIZE, lengths=lengths.tolist(), generator=generator))
    return np.split(np.array(order), range(BATCH_SIZE, len(order), BATCH_SIZE))


def train(
    network: Any,
    texts: list[str],
    targets: np.ndarray,
    tuned: bool,
    after_step: Callable[[], None] = lambda: None,
    **arguments: Any,
) -> None:
    """One epoch, in the order given. Without `tuned` it is PolaFusion's recipe."""
    hardware, tokenizer = Hardware.best(), AutoTokenizer.from_pretrained(network.name_or_path)
    padding = False if tuned else "max_length"
    ids = tokenizer(texts, truncation=True, max_length=MAX_LENGTH, padding=padding)
    posts = [
        {"input_ids": own, "attention_mask": mask, "labels": labels.tolist()}
        for own, mask, labels in zip(ids.input_ids, ids.attention_mask, targets, strict=True)
    ]

    class AfterStep(TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            after_step()

    with TemporaryDirectory() as scratch:
        settings = TrainingArguments(
            scratch,
            per_device_train_batch_size=BATCH_SIZE,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            bf16=tuned and hardware.dtype == torch.bfloat16,
            # The paper's mixed precision is fp16, which only CUDA has.
            fp16=hardware.device.type == "cuda" and (not tuned or hardware.dtype == torch.float16),
            optim="adamw_torch_fused" if tuned else "adamw_torch",
            use_cpu=hardware.is_cpu,
            save_strategy="no",
            logging_strategy="no",
            logging_nan_inf_filter=not tuned,  # it makes the host wait for a GPU in every step
            disable_tqdm=True,
            **{"learning_rate": 2e-5, "weight_decay": 0.01} | arguments,
        )
        collator = DataCollatorWithPadding(tokenizer)
        trainer = Trainer(network, settings, collator, posts, callbacks=[AfterStep()])
        trainer.remove_callback(PrinterCallback)
        trainer.train()


@torch.inference_mode()
def predict(network: Any, tokenizer: Any, texts: list[str]) -> np.ndarray:
    """Sorted by length, with the weights in the hardware's half precision."""
    hardware = Hardware.best()
    network.to(hardware.device, hardware.dtype).eval()
    ids = tokenizer(texts, truncation=True, max_length=MAX_LENGTH).input_ids
    order, size = np.argsort([len(each) for each in ids]), 32 if hardware.is_cpu else 256
    outputs = []
    for rows in np.split(order, range(size, len(order), size)):
        batch = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
        outputs.append(network(**batch.to(hardware.device)).logits)
    return torch.cat(outputs).float().sigmoid().cpu().numpy()[order.argsort()]
