"""The encoder under its architecture's own classification head, which Transformers can load."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING as CLASSIFIERS
from transformers import AutoModelForSequenceClassification

from tailfold.errors import UserError
from tailfold.members.encoder.hardware import Hardware
from tailfold.members.encoder.pretrained import Pretrained, is_decoder
from tailfold.members.finetune.network import Classifier
from tailfold.members.student import Distill
from tailfold.members.student.first_token import skip_other_tokens
from tailfold.tasks import Tasks


class Student(Classifier):
    def __init__(
        self, pretrained: Pretrained, settings: Distill, tasks: Tasks, hardware: Hardware
    ) -> None:
        super().__init__(tasks, hardware)
        model = _cut_down(pretrained.encoder(), settings, len(tasks.columns))
        self.encoder = model.base_model  # first, so that its weights go by this name
        self.model = model
        self.encoder.get_input_embeddings().requires_grad_(False)  # trained apart, row by row
        self._to_device()
        if hardware.is_cpu:
            skip_other_tokens(self.encoder)

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        with self.hardware.autocast():
            logits: Tensor = self.model(input_ids=ids, attention_mask=mask).logits
        return logits.float()

    @torch.no_grad()
    def save(self, folder: Path, weights: dict[str, Tensor], cuts: Tensor) -> None:
        """With these trained weights, and with each label's logit lowered by its cut."""
        self.cpu().half().load_state_dict(weights, strict=False)
        head = [each for name, each in self.named_modules() if name.startswith("model.")]
        output = [each for each in head if isinstance(each, nn.Linear)][-1]
        output.bias.sub_(cuts)
        names, config = self.tasks.names, self.model.config
        if len(names) == 1:  # or else a pipeline would answer every post with this label
            names = [f"not {names[0]}", *names]
            output.weight, output.bias = (
                nn.Parameter(torch.cat([-each, each])) for each in (output.weight, output.bias)
            )
        config.id2label = dict(enumerate(names))
        config.label2id = {name: place for place, name in enumerate(names)}
        config.problem_type = "multi_label_classification"  # a sigmoid for each output
        self.model.save_pretrained(folder)
        config.dtype = torch.float32  # stored in fp16, which a CPU is slow to compute in
        config.save_pretrained(folder)


def _cut_down(encoder: Any, settings: Distill, outputs: int) -> Any:
    """A classifier with the encoder's lowest layers, and each one's first feed-forward units."""
    config, pretrained = deepcopy(encoder.config), encoder.state_dict()
    if is_decoder(encoder) or type(encoder).__name__.endswith(("Stack", "Encoder")):
        raise UserError(f"distill.model: {settings.model} has a decoder; name one like BERT")
    if type(config) not in CLASSIFIERS:
        raise UserError(f"distill.model: Transformers has no classifier for {settings.model}")
    for setting, key in [("layers", "num_hidden_layers"), ("intermediate_size",) * 2]:
        if size := getattr(settings, setting):
            if size > getattr(config, key, 0):
                raise UserError(
                    f"distill.{setting} is {size}, but the {key} of {settings.model} is "
                    f"{getattr(config, key, 'not set')}; lower it, or set it to null"
                )
            setattr(config, key, size)
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[: config.num_hidden_layers]
    config.num_labels = outputs
    model = AutoModelForSequenceClassification.from_config(config, dtype=torch.float32)
    for name, weight in model.base_model.state_dict().items():
        if name in pretrained:
            weight.copy_(pretrained[name][tuple(map(slice, weight.shape))])
    return model
