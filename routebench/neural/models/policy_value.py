"""The policy-value network of Ranked Reward.

Each move's features are embedded alone, and then again beside the mean and the maximum over the
state's moves. So neither the order of the moves matters, nor their number.
"""

import torch
from torch import Tensor, nn

from routebench.neural.models.architecture import Architecture
from routebench.neural.models.base import Network
from routebench.neural.models.policy_value_shapes import MOVE_FEATURES


class PolicyValueNetwork(Network):
    def __init__(self, arch: Architecture) -> None:
        super().__init__(arch)
        hidden = arch.hidden
        self.embed = nn.Linear(MOVE_FEATURES[arch.problem], hidden)
        self.context, self.judge = (nn.Linear(2 * hidden, hidden) for _ in range(2))
        self.mix = nn.Linear(hidden, hidden, bias=False)
        self.policy, self.value = (nn.Linear(hidden, 1, bias=False) for _ in range(2))

    def forward(self, features: Tensor, offered: Tensor) -> tuple[Tensor, Tensor]:
        """Each move's log-probability and each state's value. `offered` is false for padding."""
        embedded = self.embed(features).relu_() * offered[..., None]
        mixed = self.mix(embedded) + self.context(_pooled(embedded, offered))[:, None]
        mixed = mixed.relu_() * offered[..., None]
        logits = self.policy(mixed)[..., 0].masked_fill(~offered, -1e9)
        value = self.value(self.judge(_pooled(mixed, offered)).relu_())
        return logits.log_softmax(1), value[:, 0].tanh()


def _pooled(rows: Tensor, offered: Tensor) -> Tensor:
    return torch.cat([rows.sum(1) / offered.sum(1, keepdim=True), rows.max(1).values], 1)
