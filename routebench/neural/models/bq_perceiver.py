"""BQ with a Perceiver (Drakulic et al. 2023): its layers work on 64 latents, whatever n is."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from routebench.common.arrays import Floats
from routebench.neural.models.architecture import Architecture, Weights
from routebench.neural.models.base import attend
from routebench.neural.models.bq import WIDTH, BQInputs, take_attention, take_ends
from routebench.neural.models.checkpoints import Checkpoint

_LATENTS, _LATENT_WIDTH, _HEADS = 64, 48, 8


class _Layer(nn.Module):
    """Targets attend to sources. Each layer norm's factors are folded into what follows it."""

    def __init__(self, source: int, target: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.queries = nn.Linear(target, source)
        self.keys_and_values = nn.Linear(source, 2 * source, bias=False)
        self.out = nn.Linear(source, target)
        self.up, self.down = nn.Linear(target, hidden), nn.Linear(hidden, outputs)

    def forward(self, sources: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The targets after attention, and what the feed-forward part adds to them."""
        keys, values = self.keys_and_values(_normalised(sources)).chunk(2, -1)
        queries = self.queries(_normalised(targets)).expand(len(keys), -1, -1)
        x = targets + self.out(attend(queries, keys, values, _HEADS))
        return x, self.down(self.up(_normalised(x)).relu_())


class BQPerceiver(BQInputs):
    """The last layer's `down` has the final projection folded in."""

    def __init__(self, arch: Architecture) -> None:
        super().__init__(arch)
        moves, latent = 1 + arch.has_depot, _LATENT_WIDTH
        self.latents = nn.Parameter(torch.zeros(1, _LATENTS, latent))
        self.encoder = _Layer(WIDTH, latent, arch.hidden, latent)
        self.layers = nn.ModuleList(
            _Layer(latent, latent, arch.hidden, latent) for _ in range(arch.layers)
        )
        self.decoder = _Layer(latent, WIDTH, arch.hidden, moves)
        self.final = nn.Linear(WIDTH, moves)

    def forward(self, features: Tensor, room: Tensor) -> Tensor:
        nodes = self.embeddings(features, room)
        x = torch.add(*self.encoder(nodes, self.latents))
        for layer in self.layers:
            x = torch.add(*layer(x, x))
        x, change = self.decoder(x, nodes[:, 1:-1])
        logits: Tensor = self.final(x) + change
        return logits

    @classmethod
    def convert_checkpoint(cls, saved: Any, path: Path) -> Weights | None:
        theirs = Checkpoint.within(saved, "net", "latent_array", path)
        if theirs is None:
            return None
        layers, (problem, ours) = theirs.count("layers"), take_ends(theirs)
        ours["latents"] = theirs.take("latent_array")
        for name in ("encoder", *(f"layers.{k}" for k in range(layers)), "decoder"):
            ours |= _take_layer(theirs, name)
        for part in ("decoder.down.weight", "decoder.down.bias"):
            ours[part] = ours["final.weight"] @ ours[part]
        hidden = len(ours["encoder.up.bias"])
        return theirs.finish(Architecture(problem, layers, hidden, model="bq-perceiver"), ours)


def _normalised(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])


def _take_layer(theirs: Checkpoint, name: str) -> dict[str, Floats]:
    heads = len(theirs.tensors[f"{name}.attn.lambda1"])
    if heads != _HEADS:
        raise ValueError(f"it has {heads} heads, not {_HEADS}")
    queries, keys, values, out, out_bias = take_attention(theirs, name)
    (source_factor, source_offset), (factor, offset), (up_factor, up_offset) = (
        theirs.weight_and_bias(f"{name}.layer_norm{place}") for place in "123"
    )
    up, up_bias = theirs.weight_and_bias(f"{name}.linear1")
    ours = {
        "queries.weight": queries * factor,
        "queries.bias": queries @ offset,
        "keys_and_values.weight": np.vstack([keys, values]) * source_factor,
        "out.weight": out,
        "out.bias": out_bias + out @ values @ source_offset,
        "up.weight": up * up_factor,
        "up.bias": up_bias + up @ up_offset,
        **theirs.affine(f"{name}.linear2", "down"),
    }
    return {f"{name}.{key}": value for key, value in ours.items()}
