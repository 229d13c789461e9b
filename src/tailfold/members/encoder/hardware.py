"""Where a model runs, and in which precision."""

from dataclasses import dataclass
from typing import Self

import torch


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype  # of matrix products; weights stay fp32

    @classmethod
    def best(cls) -> Self:
        """Emulated bf16 is slower than fp32, so only native support counts."""
        if torch.cuda.is_available():
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return cls(torch.device("cuda"), torch.bfloat16 if native else torch.float16)
        features = torch.cpu.get_capabilities()
        native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
        return cls(torch.device("cpu"), torch.bfloat16 if native else torch.float32)

    @property
    def has_int8(self) -> bool:
        return self.device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))

    def autocast(self, enabled: bool = True) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled and self.dtype != torch.float32)

    def __str__(self) -> str:
        return f"{self.device.type}, {str(self.dtype).removeprefix('torch.')}"
