"""A small learned solver for CVRP: a network scores the edges, and routes are joined in that order.

python model.py [INSTANCES]    trains three seeds on ruin-recreate's routes, in about a minute
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from scipy.spatial import KDTree

import routebench

NEIGHBOURS = 16


def network():
    layers = torch.nn.Linear(7, 32), torch.nn.ReLU(), torch.nn.Linear(32, 32), torch.nn.ReLU()
    return torch.nn.Sequential(*layers, torch.nn.Linear(32, 1))


def edges(coords, demand, capacity):
    """Each customer's nearest others, with features that depend on neither size nor units."""
    customers, count = coords[1:], min(NEIGHBOURS, len(coords) - 2)
    lengths, near = KDTree(customers).query(customers, range(2, count + 2))
    a, b, length = np.repeat(np.arange(len(customers)), count), near.ravel(), lengths.ravel()
    reach, spacing = np.linalg.norm(customers - coords[0], axis=1), lengths.mean(axis=1) + 1e-9
    local = spacing[a] + spacing[b]
    features = [
        length / local,
        length / spacing.mean(),
        np.tile(np.arange(count), len(customers)) / NEIGHBOURS,
        (reach[a] + reach[b] - length) / reach.mean(),
        np.abs(reach[a] - reach[b]) / local,
        np.tanh(np.minimum(reach[a], reach[b]) / local / 3),
        (demand[1:][a] + demand[1:][b]) / capacity,
    ]
    return a + 1, b + 1, torch.tensor(np.column_stack(features), dtype=torch.float32)


@cache
def trained(checkpoint):
    model = network()
    model.load_state_dict(load_file(checkpoint))
    return model


def solve(instance, ckpt):
    a, b, features = edges(instance.coords, instance.demand, instance.capacity)
    with torch.no_grad():
        order = trained(ckpt)(features)[:, 0].argsort(descending=True).numpy()
    # Each route under the customers at its ends, and its load.
    routes = {node: ([node], instance.demand[node]) for node in range(1, instance.nodes)}
    for one, other in zip(a[order].tolist(), b[order].tolist(), strict=True):
        if one in routes and other in routes and routes[one] is not routes[other]:
            (first, load), (second, more) = routes[one], routes[other]
            if load + more <= instance.capacity:
                del routes[one], routes[other]
                first = first if first[-1] == one else first[::-1]
                joined = first + (second if second[0] == other else second[::-1])
                routes[joined[0]] = routes[joined[-1]] = joined, load + more
    return [route for node, (route, _) in routes.items() if node == route[0]]


solve.problems = ["cvrp"]
solve.group = "construction"


def train(count):
    instances = routebench.load(routebench.InstanceSet("cvrp", 100, seed=1), count).instances
    inputs, targets = [], []
    for k, visits in enumerate(routebench.label(instances).routes.to_lists()):
        a, b, features = edges(instances.coords[k], instances.demand[k], instances.capacity[k])
        used = np.zeros((instances.nodes, instances.nodes), bool)
        used[visits[:-1], visits[1:]] = used[visits[1:], visits[:-1]] = True
        inputs.append(features)
        targets.append(torch.tensor(used[a, b], dtype=torch.float32))
    inputs, targets = torch.cat(inputs), torch.cat(targets)
    for seed in range(3):
        torch.manual_seed(seed)
        model = network()
        optimiser = torch.optim.Adam(model.parameters(), 0.01)
        for batch in torch.randint(len(inputs), (4 * count, 1024)):
            logits = model(inputs[batch])[:, 0]
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        save_file(model.state_dict(), Path(__file__).with_name(f"seed{seed}.safetensors"))


if __name__ == "__main__":
    train(int(sys.argv[1]) if sys.argv[1:] else 200)
