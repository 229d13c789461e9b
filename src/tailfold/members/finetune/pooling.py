"""From a post's token states to one vector. Padding never counts."""

import torch
from torch import Tensor, nn

from tailfold.members.finetune import Pooling


class Pool(nn.Module):
    def __init__(self, kind: Pooling, width: int, dropout: float) -> None:
        super().__init__()
        self.kind = kind
        self.dropout = nn.Dropout(dropout)
        parts = 3 if kind == "concat" else 0
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(parts))
        self.width = width * max(parts, 1)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        if mask is None:
            mask = states.new_ones(states.shape[:2], dtype=torch.long)
        padding, lengths = (mask == 0)[..., None], mask.sum(1, keepdim=True)
        pooled = first = states[:, 0]
        if self.kind == "last":
            pooled = states.take_along_dim(lengths[..., None] - 1, 1)[:, 0]
        elif self.kind != "cls":
            pooled = mean = states.masked_fill(padding, 0).sum(1) / lengths
        if self.kind == "concat":
            largest = states.masked_fill(padding, -torch.inf).amax(1)
            parts = zip(self.projections, (first, mean, largest), strict=True)
            pooled = torch.cat([project(part).tanh() for project, part in parts], dim=1)
        dropped: Tensor = self.dropout(pooled)
        return dropped
