"""Attention of several heads on tensors."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from routebench.neural.architecture import HEAD_WIDTH, HEADS


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    slopes: Tensor | None,
    apart: Tensor | None,
    possible: Tensor | None = None,
) -> Tensor:
    """With `slopes`, each head's scores gain its slope times how far query and node are `apart`."""
    heads = by_head(queries), by_head(keys), by_head(values)
    return joined(functional.scaled_dot_product_attention(*heads, bias_of(slopes, apart, possible)))


def bias_of(slopes: Tensor | None, apart: Tensor | None, possible: Tensor | None) -> Any:
    """What is added to the scores, by instance, head, query and node, or None."""
    mask = None if possible is None else barred(possible)[:, None]
    if slopes is None or apart is None:
        return mask
    sloped = apart[:, None] * slopes[:, None, None]
    return sloped if mask is None else sloped + mask


def barred(possible: Tensor) -> Tensor:
    return torch.where(possible, 0.0, -torch.inf)


def by_head(x: Tensor) -> Tensor:
    return torch.unflatten(x, -1, (HEADS, HEAD_WIDTH)).transpose(1, 2)


def joined(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)
