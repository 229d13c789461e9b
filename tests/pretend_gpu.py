"""A pretend GPU: tensors that report the `meta` device, and hold their data on the CPU.

    with pretend_gpu() as gpu:
        member.train(...)
    assert len(gpu.waiting_steps) <= models * epochs

Within it `Hardware.best()` is this device. Mixing its tensors with the CPU's raises as CUDA does,
and whatever would make the host wait is noted. It says nothing of autocast, kernels or speed.
"""

import traceback
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.resources import files
from unittest.mock import patch

import pytest
import torch
import yaml
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only
from transformers import AutoModel

from tailfold.members.encoder.hardware import Hardware

# The marks of tests that need a real one.
GPU = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
APPLE = [pytest.mark.mps, pytest.mark.skipif(not torch.mps.is_available(), reason="no Apple GPU")]

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
# Their result, or its shape, has to be read back.
READ_BACK = {"_local_scalar_dense", "equal", "allclose", "nonzero", "masked_select", "bincount"}
READ_BACK |= {"_unique2", "unique_dim", "unique_consecutive"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


class OnGpu(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = Tensor._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=DEVICE, **layout
        )
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *_, **__):
        raise RuntimeError("the pretend GPU was used from another thread, or after its block")

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"OnGpu({self.held})"


class PretendGpu(TorchDispatchMode):
    def __init__(self, apple):
        super().__init__()
        self.apple = apple
        self.syncs = []  # where the host waited
        self.steps = []  # for each backward pass, the syncs since the one before
        self.operations = set()  # those that ran on the device
        self.uploaded = 0  # bytes
        self._counted = 0

    @property
    def waiting_steps(self):
        """The syncs of each step that had any. An epoch's first step has those of its setup."""
        return [syncs for syncs in self.steps if syncs]

    def end_step(self):
        self.steps.append(self.syncs[self._counted :])
        self._counted = len(self.syncs)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), operation.overloadpacket.__name__
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        wrappers = {id(each.held): each for each in tensors if isinstance(each, OnGpu)}
        stays = kwargs["device"] == DEVICE if kwargs.get("device") else bool(wrappers)
        if not wrappers and not stays:
            return operation(*args, **kwargs)
        self.operations.add(operation)
        if name in ("_to_copy", "copy_"):
            source = args[name == "copy_"]
            stays = isinstance(args[0], OnGpu) if name == "copy_" else stays
            self._copy(source, stays, kwargs.get("non_blocking") or any(args[2:]))
        else:
            self._check(name, args, kwargs, tensors)
        if kwargs.get("device"):
            kwargs["device"] = CPU
        args, kwargs = tree_map_only(OnGpu, lambda each: each.held, (args, kwargs))
        result = operation(*args, **kwargs)

        def wrap(values):
            if self.apple and values.dtype == torch.float64:
                raise TypeError(f"{name}: MPS has no float64")
            in_place = operation._schema.is_mutable and id(values) in wrappers
            return wrappers[id(values)] if in_place else OnGpu(values)

        return tree_map_only(Tensor, wrap, result) if stays else result

    def _copy(self, source, to_device, non_blocking):
        if isinstance(source, OnGpu) and not to_device:
            self._wait("a copy to the host")
        elif to_device and not isinstance(source, OnGpu):
            self.uploaded += source.nbytes
            if not (non_blocking and getattr(source, "pinned", False)):
                self._wait("a blocking copy")

    def _check(self, name, args, kwargs, tensors):
        if name in INDEXING and isinstance(args[0], OnGpu):
            indices = [each for each in args[1] if each is not None]
            if any(each.dtype == torch.bool or not isinstance(each, OnGpu) for each in indices):
                self._wait("an index that is a mask, or on the host")
            tensors = [args[0], *(each for each in args[2:] if isinstance(each, Tensor))]
        if name in READ_BACK or (name == "repeat_interleave" and "output_size" not in kwargs):
            self._wait(name)
        # As on CUDA, a single number may stay on the host, unless it is being written to.
        on_host = [each for each in tensors if not isinstance(each, OnGpu)]
        written = name.endswith("_") and any(each is args[0] for each in on_host)
        if len(on_host) < len(tensors) and (written or any(each.dim() for each in on_host)):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")

    def _wait(self, cause):
        frames = (frame for frame, _ in traceback.walk_stack(None))
        caller = next(f for f in frames if not f.f_globals["__name__"].startswith(INTERNAL))
        self.syncs.append(f"{cause} at {caller.f_globals['__name__']}:{caller.f_lineno}")


INTERNAL = ("torch.", __name__)


class Functions(TorchFunctionMode):
    """What happens above the dispatcher."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is Tensor.pin_memory:
            pinned = args[0].clone()
            pinned.pinned = True
            return pinned
        if function is Tensor.backward:
            self.gpu.end_step()
        if function is Tensor.new_tensor:
            kwargs = {"dtype": args[0].dtype, "device": args[0].device} | kwargs
            function, args = torch.tensor, args[1:]
        # For the meta device, these would drop their data.
        if function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == "meta":
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        return function(*args, **kwargs)


@contextmanager
def pretend_gpu(apple=False):
    """With `apple`, it also refuses float64, and any operation that torch lacks for MPS."""
    gpu, load = PretendGpu(apple), AutoModel.from_pretrained

    def load_on_cpu(*args, **kwargs):  # Transformers has its own use for the meta device
        with _disable_current_modes():
            return load(*args, **kwargs)

    with (
        patch.object(Hardware, "best", lambda: Hardware(DEVICE, torch.float32)),
        patch.object(Hardware, "autocast", lambda *_, **__: nullcontext()),
        patch.object(AutoModel, "from_pretrained", load_on_cpu),
        patch("torch.optim.adam._device_dtype_check_for_fused"),
        Functions(gpu),
        gpu,
    ):
        yield gpu
    if apple and (lacking := {op.name() for op in gpu.operations} & _lacking_on_mps()):
        raise NotImplementedError(f"MPS has no {sorted(lacking)}")


@cache
def _lacking_on_mps():
    """From the table that torch is built from."""
    table = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = {e["func"].partition("(")[0]: e for e in yaml.load(table.read_text(), yaml.CLoader)}

    def runs(entry):
        if "dispatch" not in entry and "structured_delegate" not in entry:
            return True  # it is made of other operations
        backends = {each for keys in entry.get("dispatch", ()) for each in keys.split(", ")}
        delegate = entries.get(entry.get("structured_delegate"))
        found = "MPS" in backends or any(each.startswith("Composite") for each in backends)
        return found or bool(delegate and runs(delegate))

    return {f"aten::{name}" for name, entry in entries.items() if not runs(entry)}
