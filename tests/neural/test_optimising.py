import pytest
import torch

from routebench.neural.training import optimising


@pytest.mark.parametrize("kind", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("shape", [(64, 192), (128, 32)], ids=str)
def test_muon_takes_the_steps_of_torchs_own(shape, kind, monkeypatch):
    monkeypatch.setattr(optimising, "_CPU_TYPE", kind)
    ours, theirs = (torch.zeros(shape, requires_grad=True) for _ in range(2))
    optimisers = (
        optimising.Muon([ours]),
        torch.optim.Muon([theirs], weight_decay=0, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in torch.randn(3, *shape, generator=torch.Generator().manual_seed(0)):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 0.01
            optimiser.step()
    assert (ours - theirs).norm() < 0.03 * theirs.norm()
