"""AdamW on fp32 master weights, while the model multiplies by half-precision copies of them.

Autocast alone converts every weight and every gradient in each step, and clipping passes over the
gradients twice more. Here each weight goes through memory once.
"""

from collections import defaultdict

import torch
from torch import Tensor, nn

from tailfold.members.encoder.hardware import Hardware
from tailfold.members.finetune import Finetune
from tailfold.members.finetune.network import EMBEDDINGS, ROWS, Classifier
from tailfold.members.finetune.rows import EmbeddingRows

_LARGEST_NORM = 1.0
# Weights updated together: what stays in a CPU's cache, or what keeps a GPU busy.
_CPU_BUCKET, _GPU_BUCKET = 2**19, 2**26
_FIRST_SCALE = 2.0**12  # of the loss, so that fp16 gradients do not vanish
_LEAST_SCALE = 2.0**-4  # gradients that overflow even at this scale do not fit in fp16
_GROWTH = 2 ** (1 / 1000)


class Optimizer:
    def __init__(self, network: Classifier, settings: Finetune, hardware: Hardware) -> None:
        self._network, self._rate = network, settings.learning_rate
        self._trained = {n: w for n, w in network.named_parameters() if w.requires_grad}
        self._master = {name: weight.detach() for name, weight in self._trained.items()}
        for module in network.encoder.modules():
            if isinstance(module, nn.Linear):
                module.to(hardware.dtype)
        table = network.encoder.get_input_embeddings()
        self._rows = EmbeddingRows(table) if settings.train_embeddings else None
        self._rows_rate = settings.embedding_learning_rate or self._rate
        self._scaled = hardware.dtype == torch.float16
        self._scale = torch.tensor(_FIRST_SCALE if self._scaled else 1.0, device=hardware.device)
        # A `foreach` call on a list of mixed types launches a kernel for each tensor.
        self._alike: dict[tuple[float, torch.dtype], list[str]] = defaultdict(list)
        for name, weight in self._trained.items():
            rate = self._rate if name.startswith("encoder.") else settings.head_learning_rate
            self._alike[rate, weight.dtype].append(name)
        self._buckets = self._make_buckets(_CPU_BUCKET if hardware.is_cpu else _GPU_BUCKET)

    def _make_buckets(self, size: int) -> list["_Bucket"]:
        groups: list[tuple[list[str], float]] = []
        for (rate, _), names in self._alike.items():
            filled = size
            for name in names:
                if filled >= size:
                    groups.append(([], rate))
                    filled = 0
                groups[-1][0].append(name)
                filled += self._master[name].numel()
        largest = max(sum(self._master[name].numel() for name in names) for names, _ in groups)
        scratch = self._scale.new_empty(largest)
        return [
            _Bucket([self._trained[n] for n in names], [self._master[n] for n in names], scratch, r)
            for names, r in groups
        ]

    def backward(self, loss: Tensor) -> None:
        (loss * self._scale).backward()

    @torch.no_grad()
    def step(self, share: float) -> None:
        """At this share of the learning rates. No value is read back from the device."""
        lists = ([_gradient(self._trained[n]) for n in names] for names in self._alike.values())
        norm = torch.cat([torch.stack(torch._foreach_norm(each)).float() for each in lists]).norm()
        if self._rows:
            ids, gradients, rows_norm = self._rows.gather()
            norm = norm.hypot(rows_norm)
        divisor = torch.maximum(self._scale, norm / _LARGEST_NORM)
        # Only in fp16 is an overflow expected. Elsewhere it must show in the loss.
        skip = ~norm.isfinite() & self._scaled
        for bucket in self._buckets:
            bucket.step(share, divisor, skip.float())
        if self._rows:
            gradients = (gradients / divisor).masked_fill(skip, 0)
            self._rows.step(ids, gradients, share * self._rows_rate)
        if self._scaled:
            self._scale *= torch.where(skip, 0.5, _GROWTH)

    def is_stuck(self) -> bool:
        """Whether fp16 has overflowed in step after step, so that nothing is being learnt."""
        return self._scaled and bool(self._scale < _LEAST_SCALE)

    def trained_weights(self) -> dict[str, Tensor]:
        """A copy of what training has changed, as it is stored. The rest is the pretrained model's.

        Matrices are in fp16, which is finer than the products that they are used in.
        """
        weights = dict(self._master)
        if self._rows:
            weights[ROWS] = self._rows.touched
            weights[EMBEDDINGS] = self._network.encoder.get_input_embeddings().weight[weights[ROWS]]
        return {
            name: each.to("cpu", torch.float16 if each.dim() > 1 else each.dtype, copy=True)
            for name, each in weights.items()
        }


class _Bucket:
    """A few weights of one type. All buckets share `scratch` for their gradients in fp32."""

    def __init__(
        self, weights: list[Tensor], masters: list[Tensor], scratch: Tensor, rate: float
    ) -> None:
        self._weights, self._masters, self._rate = weights, masters, rate
        sizes = [master.numel() for master in masters]
        for master, gradient in zip(masters, scratch[: sum(sizes)].split(sizes), strict=True):
            master.grad = gradient.view_as(master)
        self._adam = torch.optim.AdamW(masters, fused=True)

    def step(self, share: float, divisor: Tensor, skip: Tensor) -> None:
        torch._foreach_copy_([*map(_gradient, self._masters)], [*map(_gradient, self._weights)])
        self._adam.param_groups[0]["lr"] = share * self._rate
        # The fused kernel divides and skips by these, as it does for GradScaler.
        vars(self._adam).update(grad_scale=divisor, found_inf=skip)
        self._adam.step()
        if self._weights[0].dtype != torch.float32:  # otherwise they are the masters
            torch._foreach_copy_(self._weights, self._masters)
        for weight in self._weights:
            weight.grad = None


def _gradient(weight: Tensor) -> Tensor:
    if weight.grad is None:  # a part that the forward pass does not use
        weight.grad = torch.zeros_like(weight)
    return weight.grad
