"""BQ (Drakulic et al. 2023): the whole network reruns on what remains of the instance."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from routebench.common.arrays import Floats
from routebench.neural.models.architecture import Architecture, Weights
from routebench.neural.models.base import ResidualLayer, SubproblemNetwork
from routebench.neural.models.checkpoints import Checkpoint

WIDTH = 192
_HEADS = 12


class BQInputs(SubproblemNetwork):
    """What both of BQ's networks see: each node, the room left, and a token for either end."""

    def __init__(self, arch: Architecture) -> None:
        super().__init__(arch)
        self.embed = nn.Linear(2 + 2 * arch.has_depot, WIDTH)
        self.ends = nn.Parameter(torch.zeros(2, WIDTH))

    def embeddings(self, features: Tensor, room: Tensor) -> Tensor:
        if self.architecture.has_depot:
            features = torch.cat([features, room[:, None, None].expand_as(features[..., :1])], -1)
        x: Tensor = self.embed(features)
        x[:, [0, -1]] += self.ends
        return x


class BQ(BQInputs):
    def __init__(self, arch: Architecture) -> None:
        super().__init__(arch)
        self.layers = nn.ModuleList(
            ResidualLayer(WIDTH, _HEADS, arch.hidden) for _ in range(arch.layers)
        )
        self.final = nn.Linear(WIDTH, 1 + arch.has_depot)

    def forward(self, features: Tensor, room: Tensor) -> Tensor:
        x = self.embeddings(features, room)
        for layer in self.layers:
            x = layer(x)
        logits: Tensor = self.final(x[:, 1:-1])
        return logits

    @classmethod
    def convert_checkpoint(cls, saved: Any, path: Path) -> Weights | None:
        theirs = Checkpoint.within(saved, "net", "encoder.0.res_norm1.alpha", path)
        if theirs is None:
            return None
        heads = len(theirs.tensors["encoder.0.attn.lambda1"])
        if heads != _HEADS:
            raise ValueError(f"it has {heads} heads, not {_HEADS}")
        layers, (problem, ours) = theirs.count("encoder"), take_ends(theirs)
        for k in range(layers):
            source, name = f"encoder.{k}", f"layers.{k}"
            queries, keys, values, out, out_bias = take_attention(theirs, source)
            queries = queries * (WIDTH / _HEADS) ** 0.5  # Their scores are not scaled.
            ours |= {f"{name}.qkv.weight": np.vstack([queries, keys, values])}
            ours |= theirs.affine(f"{source}.linear1", f"{name}.up")
            # ReZero's factors are folded in.
            mixing = {f"{name}.out.weight": out, f"{name}.out.bias": out_bias}
            for place, part in enumerate(
                [mixing, theirs.affine(f"{source}.linear2", f"{name}.down")], 1
            ):
                factor = theirs.take(f"{source}.res_norm{place}.alpha")
                ours |= {key: value * factor for key, value in part.items()}
        hidden = len(ours["layers.0.up.bias"])
        return theirs.finish(Architecture(problem, layers, hidden, model="bq"), ours)


def take_ends(theirs: Checkpoint) -> tuple[str, dict[str, Floats]]:
    """The problem, and the tensors before and after the layers."""
    ours = theirs.affine("input_emb", "embed") | theirs.affine("scores_projection", "final")
    ours["ends"] = theirs.take("begin_end_tokens.weight")
    return "cvrp" if len(ours["final.bias"]) == 2 else "tsp", ours


def take_attention(theirs: Checkpoint, layer: str) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The matrices for queries, keys, values and outputs, output by input, and the last's bias."""
    queries, keys, values, out = (
        np.hstack(list(theirs.take(f"{layer}.attn.{name}"))).T
        for name in ("lambda2", "lambda1", "theta1", "theta2")
    )
    theirs.take(f"{layer}.attn.bias_lambda")  # What all keys have in common, softmax ignores.
    return queries, keys, values, out.T, theirs.take(f"{layer}.attn.bias_theta").ravel() @ out
