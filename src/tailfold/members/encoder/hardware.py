"""Where a model runs, in which precision, and what happens when either is not enough."""

import ctypes
import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Self, TypeVar

import torch
from torch import Tensor

from tailfold.errors import UserError

T = TypeVar("T")

_OTHER_BUILD = "install the build of torch that https://pytorch.org/get-started gives for it"
_USE_CPU = "set TAILFOLD_DEVICE=cpu"
# Only CUDA's own allocator has a type of error for this.
_OUT_OF_MEMORY = ("allocate mem", "out of memory", "ALLOC_FAILED")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype  # of matrix products

    @classmethod
    def best(cls) -> Self:
        """Emulated bf16 is slower than fp32, so only native support counts."""
        if cuda_devices():
            device = torch.device("cuda", torch.cuda.current_device())
            if failure := _kernel_failure(device):
                raise UserError(_cuda_advice(device, failure))
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return cls(device, torch.bfloat16 if native else torch.float16)
        if not _cpu_is_chosen() and torch.backends.mps.is_available():
            # A virtual Mac reports a GPU that it cannot use.
            if not (failure := _kernel_failure(torch.device("mps"))):
                return cls(torch.device("mps"), torch.float32)
            _warn_of_cpu(f"Apple's GPU does not work ({failure})")
        features = torch.cpu.get_capabilities()
        native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
        return cls(torch.device("cpu"), torch.bfloat16 if native else torch.float32)

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def has_int8(self) -> bool:
        return self.is_cpu and bool(torch.cpu.get_capabilities().get("avx2"))

    def autocast(self, enabled: bool = True) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled and self.dtype != torch.float32)

    def __str__(self) -> str:
        return f"{self.device.type}, {str(self.dtype).removeprefix('torch.')}"


def cuda_devices() -> int:
    """The number of GPUs to use. Warns of any that torch cannot reach."""
    if _cpu_is_chosen():
        return 0
    if torch.cuda.is_available():
        return torch.cuda.device_count()
    if torch.cuda.device_count():  # it counts cards without starting CUDA
        try:
            torch.cuda.init()
        except RuntimeError as error:
            _warn_of_cpu(
                f"CUDA {torch.version.cuda} does not start ({_first_line(error)}); "
                f"update the NVIDIA driver, or {_OTHER_BUILD}"
            )
    elif not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):
        _warn_of_cpu(f"there is an NVIDIA driver, but this torch has no CUDA; {_OTHER_BUILD}")
    return 0


def _cpu_is_chosen() -> bool:
    choice = os.environ.get("TAILFOLD_DEVICE") or "auto"
    if choice not in ("auto", "cpu"):
        raise UserError(f'TAILFOLD_DEVICE is "{choice}"; give cpu or auto')
    return choice == "cpu"


@cache
def _warn_of_cpu(reason: str) -> None:
    print(f"warning: running on the CPU, since {reason}. To hide this, {_USE_CPU}", file=sys.stderr)


def _kernel_failure(device: torch.device) -> str | None:
    """The error of one small kernel, which is surer than any table of cards and builds."""
    try:
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        return _first_line(error)
    return None


def _cuda_advice(device: torch.device, failure: str) -> str:
    card = f"GPU {device.index} ({torch.cuda.get_device_name(device)})"
    if "no kernel image" not in failure:
        return f"{card} does not work ({failure}); see nvidia-smi, or {_USE_CPU}"
    major, minor = torch.cuda.get_device_capability(device)
    return (
        f"{card} is sm_{major}{minor}, but torch {torch.__version__} has kernels for "
        f"{', '.join(torch.cuda.get_arch_list())} only; {_OTHER_BUILD}, or {_USE_CPU}"
    )


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


class NotFinite(UserError):
    """NaN or infinity, which must never be stored, and which a vote would read as no vote."""


def require_finite(values: Tensor, message: str) -> Tensor:
    """Returns `values`, or raises NotFinite. The host waits for the device to answer."""
    if not values.isfinite().all():
        raise NotFinite(message)
    return values


def with_fp32_fallback(work: Callable[[Hardware], T], hardware: Hardware) -> T:
    """`work(hardware)`, done again in fp32 if it raises NotFinite in fp16.

    Some encoders' states exceed fp16's range. bf16 has that of fp32, so there it would not help.
    """
    try:
        return work(hardware)
    except NotFinite:
        if hardware.dtype != torch.float16:
            raise
    # Out here, the error's traceback no longer holds the first model in memory.
    print("fp16 overflows with this model, so it runs again in fp32")
    return work(replace(hardware, dtype=torch.float32))


def keep_freed_memory() -> None:
    """glibc would hand each step's gradients back to the system, and fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_threshold, 2**25)


@contextmanager
def out_of_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        typed = isinstance(error, torch.OutOfMemoryError | MemoryError)
        if typed or any(words in str(error) for words in _OUT_OF_MEMORY):
            raise UserError(f"out of memory; {advice}") from None
        raise
