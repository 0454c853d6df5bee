import pytest
import torch

from routebench.neural.architecture import HEADS, WIDTH
from routebench.neural.tensors.attention import attend


@pytest.mark.parametrize("sloped", [False, True])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("count", "queries", "nodes"), [(1, 1, 1), (3, 21, 21), (2, 9, 4), (5, 16, 35)]
)
def test_the_kernels_give_the_output_and_gradients_of_torch_in_float64(
    count, queries, nodes, sloped, masked
):
    torch.manual_seed(nodes)
    leaves = [2 * torch.randn(count, rows, WIDTH) for rows in (queries, nodes, nodes)]
    leaves += [3 * torch.randn(HEADS)] * sloped
    apart, wanted = torch.rand(count, queries, nodes), torch.randn(count, queries, WIDTH)
    possible = torch.rand(count, queries, nodes).argsort() % 3 == 0 if masked else None

    def passes(kind):
        inputs = [leaf.to(kind).requires_grad_() for leaf in leaves]
        slopes = inputs[3] if sloped else None
        if kind == torch.float64 and masked and not sloped:
            slopes = torch.zeros(HEADS, dtype=kind)  # So that the mask is float64 too.
        out = attend(*inputs[:3], slopes, apart.to(kind), possible)
        return out, *torch.autograd.grad(out, inputs, wanted.to(kind))

    ours = passes(torch.float32)
    assert "Compiled" in ours[0].grad_fn.name()
    for found, truth in zip(ours, passes(torch.float64), strict=True):
        torch.testing.assert_close(found.double(), truth, rtol=1e-4, atol=2e-4)
