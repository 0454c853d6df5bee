"""Attention of several heads on tensors. Where a CPU needs its gradient, kernels do the work."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from routebench.neural.architecture import HEAD_WIDTH, HEADS
from routebench.neural.compiled.attention_passes import Attention, backward, forward
from routebench.neural.tensors.threads import share_out


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    slopes: Tensor | None,
    apart: Tensor | None,
    possible: Tensor | None = None,
) -> Tensor:
    """With `slopes`, each head's scores gain its slope times how far query and node are `apart`."""
    if queries.requires_grad and queries.is_cpu and queries.dtype == torch.float32:
        nothing = queries.new_empty(*queries.shape[:2], 0)
        term = (queries.new_zeros(HEADS), nothing) if slopes is None else (slopes, apart)
        allowed = nothing.bool() if possible is None else possible
        return _Compiled.apply(term[0], queries, keys, values, term[1], allowed)  # type: ignore[no-any-return]
    heads = by_head(queries), by_head(keys), by_head(values)
    return joined(functional.scaled_dot_product_attention(*heads, bias_of(slopes, apart, possible)))


def bias_of(slopes: Tensor | None, apart: Tensor | None, possible: Tensor | None) -> Any:
    """What is added to the scores, by instance, head, query and node, or None."""
    barred = None if possible is None else torch.where(possible, 0.0, -torch.inf)[:, None]
    if slopes is None or apart is None:
        return barred
    sloped = apart[:, None] * slopes[:, None, None]
    return sloped if barred is None else sloped + barred


def by_head(x: Tensor) -> Tensor:
    return torch.unflatten(x, -1, (HEADS, HEAD_WIDTH)).transpose(1, 2)


def joined(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        slopes, *given = context.arrays = [x.detach().contiguous().numpy() for x in inputs]
        out = torch.empty(inputs[1].shape)

        def work(rows: slice) -> None:
            forward(Attention(*(array[rows] for array in given)), slopes, out.numpy()[rows])

        share_out(work, len(out))
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (slopes, *given), wanted = context.arrays, gradients[0].contiguous().numpy()
        found = [*(torch.empty(x.shape) for x in given[:3]), torch.empty(len(wanted), HEADS)]

        def work(rows: slice) -> None:
            parts: Any = tuple(x.numpy()[rows] for x in found)
            backward(Attention(*(array[rows] for array in given)), slopes, wanted[rows], parts)

        share_out(work, len(wanted))
        return found[3].sum(0), *found[:3], None, None
