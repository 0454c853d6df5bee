"""The authors' half of learned.py: their own networks and environments, from their checkout.

python authors_side.py MODEL CHECKOUT CHECKPOINT INSTANCES.npz BATCH...
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

SIZES = {"embedding_dim": 128, "sqrt_embedding_dim": 128**0.5, "qkv_dim": 16, "head_num": 8}
SIZES |= {"ff_hidden_dim": 512, "encoder_layer_num": 6, "decoder_layer_num": 6}


def their(module, name=None):
    return getattr(import_module(module), name or module.rpartition(".")[2])


def pomo(checkout, saved, problem):
    name = problem.upper()
    sys.path += [str(checkout / "NEW_py_ver" / name / part) for part in ("", "POMO")]
    model = their(f"{name}Model")(**SIZES, logit_clipping=10, eval_type="argmax").eval()
    model.load_state_dict(saved["model_state_dict"])

    def solve(coords, demand=None, capacity=None):
        n, module = coords.shape[1] - (problem == "cvrp"), import_module(f"{name}Env")
        given = coords
        if problem == "cvrp":
            given = coords[:, :1], coords[:, 1:], demand[:, 1:] / capacity[:, None]
        module.get_random_problems = lambda *_: given
        env = their(f"{name}Env")(problem_size=n, pomo_size=n)
        env.load_problems(len(coords))
        model.pre_forward(env.reset()[0])
        state, reward, done = env.pre_step()
        while not done:
            state, reward, done = env.step(model(state)[0])
        return -reward.amax(1)

    return solve


def lehd(checkout, saved, problem):
    sys.path.append(str(checkout / "single_objective"))
    package = "LEHD.TSP.TSP" if problem == "tsp" else "LEHD.CVRP.VRP"
    model = their(f"{package}Model")(**SIZES, mode="test").eval()
    model.load_state_dict(saved["model_state_dict"])
    env = their(f"{package}Env")(data_path=None, sub_path=False, mode="test")

    def solve(coords, demand=None, capacity=None):
        count, nodes = coords.shape[:2]
        order = torch.arange(nodes).repeat(count, 1)
        env.raw_data_nodes, env.raw_data_tours = coords, order
        env.raw_data_demand, env.raw_data_capacity = demand, capacity
        env.raw_data_node_flag = torch.stack([order, order * 0 + 1], 2)[:, 1:]
        env.load_problems(0, count)
        env.reset("test")
        (state, _, reward, done), step = env.pre_step(), 0
        while not done:
            given = state, env.selected_node_list, env.solution, step
            if problem == "tsp":
                moves = [model(*given)[0] if step else order[:, 0]] * 2
            else:
                _, node, _, flag, _ = model(*given, raw_data_capacity=capacity)
                moves = [node] * 2 + [flag if step else torch.ones_like(flag)] * 2
            (state, _, reward, done), step = env.step(*moves), step + 1
        return reward.abs()

    return solve


def bq(checkout, saved, problem):
    sys.path.append(str(checkout))
    tensors, inputs = saved["net"], 2 if problem == "tsp" else 4
    layers = sum(name.endswith("linear1.bias") for name in tensors)
    shape = (512, "relu", layers, 12, "softmax", 0.0, False)
    if "latent_array" in tensors:
        shape = (64, 48, 8, 512, "relu", layers - 2)
    model = their("model.model", "BQModel")(inputs, 192, *shape, problem).eval()
    model.load_state_dict(tensors)
    decode = their(f"learning.{problem}.decoding", "decode")

    def solve(coords, demand=None, capacity=None, width=1, nearest=-1):
        coords = torch.cat([coords, coords[:, :1]], 1)
        lengths = (coords[:, None] - coords[:, :, None]).norm(dim=-1)
        if problem == "tsp":
            return decode(coords, lengths, model, width, nearest)[1]
        demand = torch.cat([demand, demand[:, :1]], 1)
        return decode(coords, lengths, demand, capacity, model, width, nearest)[0]

    return solve


@torch.inference_mode()
def main(model, checkout, checkpoint, instances, *batches):
    torch.set_num_threads(1)
    arrays = {name: torch.tensor(rows).float() for name, rows in np.load(instances).items()}
    saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
    build = {"pomo": pomo, "lehd": lehd}.get(model, bq)
    solve = build(Path(checkout), saved, "cvrp" if "demand" in arrays else "tsp")
    seconds = {}
    for batch in map(int, batches):
        started = time.perf_counter()
        objectives = solve(**{name: rows[:batch].clone() for name, rows in arrays.items()})
        seconds[batch] = (time.perf_counter() - started) / batch
    best = min(seconds, key=seconds.get)
    print(json.dumps({"batch": best, "seconds": seconds[best], "objectives": objectives.tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
