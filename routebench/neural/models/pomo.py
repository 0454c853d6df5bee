"""POMO (Kwon et al. 2020), and how to read its authors' checkpoints.

It is an attention model with instance norm, without the graph's mean in its queries, and with a
bias on its glimpse. That bias comes to a term in each node's logit.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np

from routebench.neural.models.architecture import Architecture, Weights
from routebench.neural.models.attention import AttentionModel
from routebench.neural.models.attention_shapes import WIDTH
from routebench.neural.models.checkpoints import Checkpoint

# Its networks for TSP and CVRP spell these differently.
_SPELLINGS = {
    r"addAndNormalization|add_n_normalization_": "norm",
    r"feedForward|feed_forward": "feed_forward",
    r"embedding_node": "embedding",
}


class POMO(AttentionModel):
    @classmethod
    def convert_checkpoint(cls, saved: Any, path: Path) -> Weights | None:
        theirs = Checkpoint.within(saved, "model_state_dict", "decoder.Wq_last.weight", path)
        if theirs is None:
            return None
        for spelling, ours in _SPELLINGS.items():
            theirs.tensors = {re.sub(spelling, ours, k): v for k, v in theirs.tensors.items()}
        has_depot = "encoder.embedding_depot.weight" in theirs.tensors
        architecture = Architecture(
            "cvrp" if has_depot else "tsp",
            layers=theirs.count("encoder.layers"),
            hidden=len(theirs.tensors["encoder.layers.0.feed_forward.W1.bias"]),
            norm="instance",
            exact_loads=has_depot,
            model="pomo",
        )
        tensors = theirs.affine("encoder.embedding", "embed") | _decoder(theirs, has_depot)
        if has_depot:
            tensors |= theirs.affine("encoder.embedding_depot", "depot")
        for k in range(architecture.layers):
            tensors |= _layer(theirs, f"encoder.layers.{k}", f"layers.{k}")
        return theirs.finish(architecture, tensors)


def _layer(theirs: Checkpoint, source: str, target: str) -> dict[str, Any]:
    theirs.take(f"{source}.multi_head_combine.bias")  # Instance norm removes any constant.
    return {
        f"{target}.qkv.weight": np.vstack([theirs.take(f"{source}.W{x}.weight") for x in "qkv"]),
        f"{target}.out.weight": theirs.take(f"{source}.multi_head_combine.weight"),
        **theirs.affine(f"{source}.norm1.norm", f"{target}.norm1"),
        **theirs.affine(f"{source}.feed_forward.W1", f"{target}.up"),
        **theirs.affine(f"{source}.feed_forward.W2", f"{target}.down"),
        **theirs.affine(f"{source}.norm2.norm", f"{target}.norm2"),
    }


def _decoder(theirs: Checkpoint, has_depot: bool) -> dict[str, Any]:
    keys, values, last, combine = (
        theirs.take(f"decoder.{name}.weight")
        for name in ("Wk", "Wv", "Wq_last", "multi_head_combine")
    )
    queries = [last[:, :-1]] if has_depot else [last, theirs.take("decoder.Wq_first.weight")]
    return {
        "project.weight": np.vstack([keys, values, combine.T, *queries]),
        "logit_bias": theirs.take("decoder.multi_head_combine.bias"),
        "graph.weight": np.zeros((WIDTH, WIDTH)),
        "step": last[:, -1] if has_depot else np.zeros(WIDTH),
    }
