"""LEHD (Luo et al. 2023): a light encoder that runs once, and a heavy decoder for every step."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from routebench.neural.models.architecture import Architecture, Weights
from routebench.neural.models.attention_shapes import HEADS, WIDTH
from routebench.neural.models.base import ResidualLayer, SubproblemNetwork
from routebench.neural.models.checkpoints import Checkpoint


class LEHD(SubproblemNetwork):
    """Layer 0 is the encoder."""

    def __init__(self, arch: Architecture) -> None:
        super().__init__(arch)
        self.embed = nn.Linear(2 + arch.has_depot, WIDTH)
        self.layers = nn.ModuleList(
            ResidualLayer(WIDTH, HEADS, arch.hidden) for _ in range(arch.layers)
        )
        self.origin, self.destination = (nn.Linear(WIDTH + arch.has_depot, WIDTH) for _ in range(2))
        self.final = nn.Linear(WIDTH, 1 + arch.has_depot)

    def encode(self, features: Tensor) -> Tensor:
        encoded: Tensor = self.layers[0](self.embed(features))
        return encoded

    def forward(self, x: Tensor, room: Tensor) -> Tensor:
        shown_room = room[:, None][:, : int(self.architecture.has_depot)]
        x[:, 0] = self.origin(torch.cat([x[:, 0], shown_room], 1))
        x[:, -1] = self.destination(torch.cat([x[:, -1], shown_room], 1))
        for layer in self.layers[1:]:
            x = layer(x)
        logits: Tensor = self.final(x[:, 1:-1])
        return logits

    @classmethod
    def convert_checkpoint(cls, saved: Any, path: Path) -> Weights | None:
        theirs = Checkpoint.within(saved, "model_state_dict", "decoder.Linear_final.bias", path)
        if theirs is None:
            return None
        decoder = (f"decoder.layers.{k}" for k in range(theirs.count("decoder.layers")))
        layers = ["encoder.layers.0", *decoder]
        ours = theirs.affine("encoder.embedding", "embed")
        ours |= theirs.affine("decoder.embedding_last_node", "origin")
        ours |= theirs.affine("decoder.embedding_first_node", "destination")
        ours |= theirs.affine("decoder.Linear_final", "final")
        for k, layer in enumerate(layers):
            heads = [theirs.take(f"{layer}.W{part}.weight") for part in "qkv"]
            ours[f"layers.{k}.qkv.weight"] = np.vstack(heads)
            ours |= theirs.affine(f"{layer}.multi_head_combine", f"layers.{k}.out")
            ours |= theirs.affine(f"{layer}.feedForward.W1", f"layers.{k}.up")
            ours |= theirs.affine(f"{layer}.feedForward.W2", f"layers.{k}.down")
        problem = "cvrp" if len(ours["final.bias"]) == 2 else "tsp"
        if problem == "tsp":
            theirs.weight_and_bias("decoder.k_1")  # Their network never uses it.
        hidden = len(ours["layers.0.up.bias"])
        return theirs.finish(Architecture(problem, len(layers), hidden, model="lehd"), ours)
