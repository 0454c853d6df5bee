"""Train the bundled weights from scratch, and put them in data/.

python results/train_bundled.py [NAME]...

Each run keeps its checkpoint under results/models, and resumes from there.
"""

import logging
import sys
from pathlib import Path

import numpy as np

import routebench
from routebench.neural.weights import FILE_NAME, load_weights, read_header, save_weights

ROOT = Path(__file__).parents[1]
MODELS = ROOT / "results/models"
NETWORK = {"layers": 4, "hidden": 256, "norm": "instance"}
NETWORK |= dict.fromkeys(("distance", "exact_loads", "shortcut", "centred"), True)
LEARNING = {"baseline": "shared", "samples": 64, "moves": 256, "optimiser": "muon", "decay": 0.8}
USUAL = NETWORK | LEARNING | {"smallest_n": 20, "n": 100, "batch": 8, "steps": 300, "rate": 1.2e-3}
GOING_ON = USUAL | {"rate": 3e-4}
# Those leave a policy nearly deterministic. An entropy bonus makes it explore again.
OPENING = USUAL | {"baseline": "mean", "moves": 320, "batch": 14, "skew": 2, "seed": 2}
AGAIN = OPENING | {"skew": 1, "seed": 4}
FINISH = OPENING | {"batch": 20, "moves": 280, "rate": 6e-4, "decay": 1, "seed": 5}
SMALLER = FINISH | {"n": 75, "batch": 26, "moves": 200, "skew": 2.5, "seed": 3}
LONG = OPENING | {"batch": 20, "skew": 0.3, "rate": 1.1e-3, "decay": 0.9, "seed": 6}
LAST = LONG | {"batch": 40, "skew": 0, "rate": 3e-4, "decay": 1, "seed": 7}
SELF_PLAY = {"algorithm": "r2", "n": 20, "steps": 40, "decay": 0.5}
PACKING = SELF_PLAY | {"smallest_n": 10, "smallest_bin": 10, "bin": 100}
PACKING |= {"percentile": 30, "simulations": 32}
LARGER = PACKING | {"smallest_n": 12, "n": 36, "simulations": 20, "rate": 2e-3}
RECIPES = {
    "first-cvrp": USUAL | {"epochs": 22},
    "first-pctsp": USUAL | {"epochs": 15, "init": MODELS / "first-cvrp"},
    "first-op": USUAL | {"epochs": 15, "init": MODELS / "first-pctsp"},
    "first-tsp": USUAL | {"epochs": 24},
    "second-tsp": GOING_ON | {"epochs": 7, "batch": 10, "seed": 1, "init": MODELS / "first-tsp"},
    "second-op": OPENING | {"epochs": 10, "entropy": 0.1, "init": MODELS / "first-op"},
    "second-pctsp": OPENING | {"epochs": 18, "entropy": 0.04, "init": MODELS / "first-pctsp"},
    "second-cvrp": OPENING | {"epochs": 11, "entropy": 0.04, "init": MODELS / "first-cvrp"},
    "third-tsp": OPENING | {"epochs": 28, "entropy": 0.015, "init": MODELS / "second-tsp"},
    "fourth-tsp": SMALLER | {"epochs": 19, "entropy": 0.008, "init": MODELS / "third-tsp"},
    "fifth-tsp": FINISH | {"epochs": 24, "entropy": 0.008, "init": MODELS / "fourth-tsp"},
    "third-op": AGAIN | {"epochs": 26, "entropy": 0.08, "init": MODELS / "second-op"},
    "attention-pctsp": AGAIN | {"epochs": 40, "entropy": 0.03, "init": MODELS / "second-pctsp"},
    "third-cvrp": AGAIN | {"epochs": 40, "entropy": 0.03, "init": MODELS / "second-cvrp"},
    "sixth-tsp": LONG
    | {"epochs": 135, "entropy": 0.01, "skew": 1.2, "moves": 280, "rate": 9e-4}
    | {"init": MODELS / "fifth-tsp"},
    "attention-op": LONG | {"epochs": 120, "entropy": 0.07, "init": MODELS / "third-op"},
    "attention-cvrp": LONG | {"epochs": 115, "entropy": 0.03, "init": MODELS / "third-cvrp"},
    "first-sdvrp": LONG
    | {"epochs": 12, "entropy": 0.02, "rate": 3e-4, "init": MODELS / "attention-cvrp"},
    "attention-tsp": LAST | {"epochs": 14, "entropy": 0.005, "init": MODELS / "sixth-tsp"},
    "attention-sdvrp": LAST | {"epochs": 12, "entropy": 0.012, "init": MODELS / "first-sdvrp"},
    "attention-spctsp": AGAIN
    | {"epochs": 5, "entropy": 0.02, "rate": 4e-4, "init": MODELS / "attention-pctsp"},
    "attention-variants": OPENING
    | {"epochs": 27, "steps": 1000, "batch": 8, "samples": 48, "moves": 256, "smallest_n": 30}
    | {"skew": 0.4, "rate": 9e-4, "entropy": 0.03, "seed": 8, "validation": 60}
    | {"init": MODELS / "attention-cvrp"},
    "pointer-tsp": {"n": 20, "model": "pointer", "algorithm": "imitation", "optimiser": "muon"}
    | {"batch": 32, "steps": 100, "epochs": 6, "rate": 2e-3, "decay": 0.6},
    "first-pack3d": PACKING | {"epochs": 20},
    "first-pack2d": PACKING | {"epochs": 20},
    "r2-pack2d": LARGER | {"epochs": 8, "init": MODELS / "first-pack2d"},
    "r2-pack3d": LARGER | {"epochs": 6, "init": MODELS / "first-pack3d"},
    "r2-tsp": SELF_PLAY | {"epochs": 5},
}


def bundle(folder, name):
    """In half precision."""
    weights, about = load_weights(folder / FILE_NAME), read_header(folder / FILE_NAME)
    halves = {key: value.astype(np.float16) for key, value in weights.tensors.items()}
    target = ROOT / "data" / f"{name}.safetensors"
    save_weights(target, weights._replace(tensors=halves), training=about["training"])


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    for name in sys.argv[1:] or RECIPES:
        routebench.train(name.partition("-")[2], output=MODELS / name, workers=1, **RECIPES[name])
        if name.startswith(("attention", "pointer", "r2")):
            bundle(MODELS / name, name)
