"""The logits of subproblems in plain torch, on any device."""

import torch
from torch import Tensor

from routebench.common.arrays import Ints, Singles
from routebench.neural.models.architecture import Weights
from routebench.neural.models.base import SubproblemNetwork, load_network

_NODES_AT_ONCE = {"cpu": 2048, "cuda": 200_000}


class TensorScorer:
    def __init__(self, weights: Weights, device: str, precision: str = "float32") -> None:
        self.architecture, self._device = weights.architecture, device
        self.nodes_at_once = _NODES_AT_ONCE[device]
        self._network: SubproblemNetwork = load_network(weights).to(device).eval()

    @torch.inference_mode()
    def encode(self, features: Singles) -> Tensor:
        return self._network.encode(torch.tensor(features, device=self._device))

    @torch.inference_mode()
    def logits(self, encoded: Tensor, rows: Ints, shown: Ints, room: Singles) -> Singles:
        own, nodes, left = (torch.tensor(x, device=self._device) for x in (rows, shown, room))
        logits: Singles = self._network(encoded[own[:, None], nodes], left).cpu().numpy()
        return logits
