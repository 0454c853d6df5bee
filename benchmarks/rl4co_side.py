"""rl4co's half of a comparison. It runs in an environment of its own: see peer.py.

It reads one request a line as JSON, and answers each with one line.
"""

import json
import sys
import time

import numpy as np
import torch
from rl4co.envs import get_env
from rl4co.models import AttentionModelPolicy
from tensordict import TensorDict

# A larger batch is tried until one takes this long, or is slower than the one before.
LONGEST_BATCH_SECONDS = 3


def decode(problem, n, instances, weights, samples, threads, device, batches):
    torch.set_num_threads(threads)
    env = get_env(problem, generator_params={"num_loc": n}, check_solution=False).to(device)
    policy = AttentionModelPolicy(env_name=problem, check_nan=False).eval().to(device)
    state = {name: torch.zeros_like(value) for name, value in policy.state_dict().items()}
    policy.load_state_dict(state | {k: torch.tensor(v) for k, v in np.load(weights).items()})
    arrays = {name: torch.tensor(rows).float() for name, rows in np.load(instances).items()}
    if "demand" in arrays:
        arrays["demand"] /= arrays["capacity"][:, None]
    data = TensorDict(arrays, batch_size=len(arrays["locs"])).to(device)
    how = {"decode_type": "greedy"}
    if samples > 1:
        how = {"decode_type": "sampling", "num_samples": samples, "select_best": True}

    @torch.inference_mode()
    def solve(count, **how):
        started = time.perf_counter()
        rewards = policy(env.reset(data[:count].clone()), env, phase="test", **how)["reward"].cpu()
        return time.perf_counter() - started, rewards.abs().tolist()

    solve(2, decode_type="greedy")
    best = {"seconds": np.inf}
    for batch in batches:
        try:
            seconds, objectives = solve(batch, **how)
        except torch.OutOfMemoryError:
            break
        seconds = min(seconds, solve(batch, **how)[0]) if seconds < 1 else seconds
        slower = seconds / batch > best["seconds"]
        if not slower:
            best = {"seconds": seconds / batch, "batch": batch, "objectives": objectives}
        if slower or seconds > LONGEST_BATCH_SECONDS:
            break
    torch.cuda.empty_cache()
    return best


def train(problem, n, batch, steps, threads, device="cpu"):
    """REINFORCE with a greedy-rollout baseline, as rl4co's module does it but without Lightning."""
    torch.set_num_threads(threads)
    env = get_env(problem, generator_params={"num_loc": n}, check_solution=False).to(device)
    policy, frozen = (
        AttentionModelPolicy(env_name=problem, check_nan=False).to(device) for _ in "ab"
    )
    optimiser, times = torch.optim.Adam(policy.parameters(), lr=1e-4), []
    for _ in range(steps + 1):
        started, data = time.perf_counter(), env.generator(batch).to(device)
        with torch.no_grad():
            baseline = frozen.eval()(env.reset(data.clone()), env, decode_type="greedy")["reward"]
        out = policy(env.reset(data), env, phase="train")
        optimiser.zero_grad()
        (-(out["reward"] - baseline) * out["log_likelihood"]).mean().backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
        optimiser.step()
        out["reward"].cpu()  # This waits for a GPU.
        times.append(time.perf_counter() - started)
    return {"seconds": np.mean(times[1:]) / batch}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"decode": decode, "train": train}[request.pop("task")](**request)))
        sys.stdout.flush()
