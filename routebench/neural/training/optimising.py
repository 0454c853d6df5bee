"""One step of gradient descent, by Adam or by Muon, in a form that can be saved."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from routebench.common.errors import InputError
from routebench.kernels.processor import HAS_BFLOAT16
from routebench.neural.training.distributed import ProcessGroup

_MAX_NORM = 1.0
_MOMENTUM = 0.95
# The polynomial of Jordan et al. (2024), which drives all singular values towards 1.
_QUINTIC, _ROUNDS = (3.4445, -4.7750, 2.0315), 5
_CPU_TYPE = torch.bfloat16 if HAS_BFLOAT16 else torch.float32


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised, and scaled to the size of Adam's steps (Liu et al. 2025).

    torch's own always works in bfloat16, which most processors have to emulate.
    """

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            change = _orthogonal(matrix.grad.lerp(momentum, _MOMENTUM))
            matrix.sub_(change, alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _QUINTIC
    x: Tensor = (matrix / (matrix.norm() + 1e-20)).to(_CPU_TYPE if matrix.is_cpu else matrix.dtype)
    for _ in range(_ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.float()


class ModuleOptimiser:
    """A module with its optimisers. Muon takes the hidden matrices, and Adam all else."""

    def __init__(self, module: nn.Module, optimiser: str, group: ProcessGroup) -> None:
        self.module, self._group = module.to(group.device), group
        self._parameters = [p for p in module.parameters() if p.requires_grad]
        hidden = [
            optimiser == "muon" and p.ndim == 2 and min(p.shape) > 16 for p in self._parameters
        ]
        parts = [
            [p for p, h in zip(self._parameters, hidden, strict=True) if h == k] for k in (0, 1)
        ]
        self._optimisers: list[torch.optim.Optimizer] = [torch.optim.Adam(parts[0], fused=True)]
        self._optimisers += [Muon(parts[1])] if parts[1] else []

    def step(self, loss: Tensor, rate: float) -> None:
        found = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        gradients = [gradient.contiguous() for gradient in found]
        self._group.average([*gradients, *self.module.buffers()])
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient
        if not nn.utils.clip_grad_norm_(self._parameters, _MAX_NORM).isfinite():
            raise InputError("training has diverged: its gradient is not finite; lower --rate")
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()

    def state(self) -> dict[str, Tensor]:
        moments = {
            f"{k}.{place}.{name}": value
            for k, optimiser in enumerate(self._optimisers)
            for place, values in optimiser.state_dict()["state"].items()
            for name, value in values.items()
        }
        return within("module", self.module.state_dict()) | moments

    def load(self, state: dict[str, Tensor]) -> None:
        self.module.load_state_dict(part_of("module", state))
        for k, optimiser in enumerate(self._optimisers):
            places = range(len(optimiser.param_groups[0]["params"]))
            moments = {place: part_of(f"{k}.{place}", state) for place in places}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})


def within(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": value for name, value in tensors.items()}


def part_of(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}."
    return {k.removeprefix(start): v for k, v in tensors.items() if k.startswith(start)}
