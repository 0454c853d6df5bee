"""Untrained checkpoints in the layouts of POMO, LEHD and BQ, by the recipe of expected/models."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import numpy as np

from support import shared

_folder = TemporaryDirectory()


def bq_layout(problem, layers=3):
    depot, head = problem == "cvrp", (12, 192, 16)
    layer = {f"attn.{name}": head for name in ("lambda1", "lambda2", "theta1", "theta2")}
    layer |= {"attn.bias_lambda": (12, 16), "attn.bias_theta": (12, 16)}
    layer |= {"linear1.weight": (512, 192), "linear1.bias": (512,)}
    layer |= {"linear2.weight": (192, 512), "linear2.bias": (192,)}
    layer |= {"res_norm1.alpha": (), "res_norm2.alpha": ()}
    return {
        "input_emb.weight": (192, 2 + 2 * depot),
        "input_emb.bias": (192,),
        "begin_end_tokens.weight": (2, 192),
        **{f"encoder.{k}.{name}": shape for k in range(layers) for name, shape in layer.items()},
        "scores_projection.weight": (1 + depot, 192),
        "scores_projection.bias": (1 + depot,),
    }


def standin_tensors(model, problem):
    import torch

    layouts = json.loads(shared("expected/models/layouts.json").read_text())
    tensors = {}
    for key, shape in (layouts.get(f"{model}_{problem}") or bq_layout(problem)).items():
        values = np.asarray(np.random.RandomState(crc32(key.encode())).uniform(-1, 1, shape))
        values = values / (shape[-1] ** 0.5 if len(shape) > 1 else 10) + key.endswith("norm.weight")
        tensors[key] = torch.tensor(values, dtype=torch.float32)
    return tensors


@cache
def standin(model, problem):
    import torch

    path = Path(_folder.name, f"{model}-{problem}.pt")
    torch.save(
        {"net" if model == "bq" else "model_state_dict": standin_tensors(model, problem)}, path
    )
    return path
