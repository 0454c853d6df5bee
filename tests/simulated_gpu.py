"""A stand-in for CUDA. It computes on the CPU, and enforces CUDA's rules on where tensors are."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda")
# These take tensors from both devices.
MIXING = {"copy_", "to", "__set__", "_has_compatible_shallow_copy_type"}


def is_on_gpu(tensor):
    return getattr(tensor, "simulated", False)


def device_type(value):
    named = isinstance(value, torch.device) or (isinstance(value, str) and value in ("cpu", "cuda"))
    return torch.device(value).type if named else None


class SimulatedGPU(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        on_gpu = any(map(is_on_gpu, tensors))
        if name == "__get__" and on_gpu:
            answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            if function.__self__.__name__ in answers:
                return answers[function.__self__.__name__]
        if name in ("numpy", "__array__") and on_gpu and not kwargs.get("force"):
            raise TypeError("can't convert cuda device type tensor to numpy")
        # Indices and single numbers may stay on the CPU.
        checked = tensors[:1] if name == "__getitem__" and is_on_gpu(args[0]) else tensors
        if on_gpu and name not in MIXING and any(t.ndim and not is_on_gpu(t) for t in checked):
            raise RuntimeError(f"{name} expected all tensors to be on the same device")
        target = "cpu" if name == "cpu" else next(filter(None, map(device_type, leaves)), None)
        args, kwargs = tree_map(lambda x: "cpu" if device_type(x) else x, (args, kwargs))
        result = function(*args, **kwargs)
        if name == "__set__" and function.__self__.__name__ == "data":
            args[0].simulated = is_on_gpu(args[1])
        if name in ("to", "cpu"):
            on_gpu = target == "cuda" if target else is_on_gpu(tensors[-1])
            result = result if is_on_gpu(args[0]) == on_gpu else result.clone()
        elif name == "copy_":
            return result
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor):
                tensor.simulated = target == "cuda" if target else on_gpu
        return result
