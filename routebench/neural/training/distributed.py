"""The processes that train together under torchrun. Alone, all of this does nothing."""

import os
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, distributed

from routebench.common.errors import InputError


class ProcessGroup:
    def __init__(self, cards: Sequence[int] = ()) -> None:
        """Each process on a machine takes one of the `cards`. Without any, it takes the CPU."""
        self.size, self.rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
        self.device = torch.device("cuda" if cards else "cpu")
        if cards:
            if int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > len(cards):
                raise InputError(f"each process needs a GPU, and this machine has {len(cards)}")
            torch.cuda.set_device(cards[int(os.environ.get("LOCAL_RANK", 0))])
        if self.size > 1:
            distributed.init_process_group("nccl" if cards else "gloo")

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    def average(self, tensors: Iterable[Tensor]) -> None:
        """Replace each by its mean over all processes, in one exchange."""
        if self.size > 1 and (parts := list(tensors)):
            flat = torch.cat([part.flatten() for part in parts]) / self.size
            distributed.all_reduce(flat)
            for part, mean in zip(parts, flat.split([p.numel() for p in parts]), strict=True):
                part.copy_(mean.view_as(part))

    def mean(self, value: float) -> float:
        shared = torch.tensor([value], dtype=torch.float64, device=self.device)
        self.average([shared])
        return shared.item()

    def gather(self, values: Tensor) -> Tensor:
        """Everyone's values in a row, on the CPU. All must have equally many."""
        rows = values.new_zeros(self.size, len(values), device=self.device)
        rows[self.rank] = values.to(self.device) * self.size
        self.average([rows])
        return rows.flatten().cpu()

    def close(self) -> None:
        if self.size > 1:
            distributed.destroy_process_group()
