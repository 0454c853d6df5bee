"""An rl4co policy as a batched solver, from the file of `torch.save(policy.state_dict(), ...)`.

routebench run --problem tsp --n 50 --solver examples/rl4co_solver.py:Policy:state=policy.pt
"""

from dataclasses import dataclass
from functools import cache

import torch
from rl4co.envs import TSPEnv
from rl4co.models import AttentionModelPolicy
from tensordict import TensorDict

import routebench


@cache
def load(state, device):
    policy = AttentionModelPolicy(env_name="tsp")  # Or any other.
    policy.load_state_dict(torch.load(state, weights_only=True))
    return policy.to(device).eval()


@dataclass(kw_only=True)
class Policy(routebench.Solver):
    problems, batched, uses_device = ("tsp",), True, True
    state: str

    @torch.inference_mode()
    def solve(self, instances):
        env, locs = TSPEnv(), torch.tensor(instances.coords).float()
        start = env.reset(TensorDict({"locs": locs}, len(locs))).to(self.device)
        actions = load(self.state, self.device)(start, env, phase="test")["actions"]
        return routebench.Routes(actions.cpu().numpy())
