"""Starting rl4co, from PyPI and in an environment of its own, and giving it our weights."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import routebench
from routebench.common.paths import cache_folder
from routebench.neural.models.attention_shapes import WIDTH
from routebench.neural.weights import load_weights
from routebench.solver.spec import parse_specs

REQUIREMENTS = "torch==2.16.0", "rl4co==0.7.0"


class RL4CO:
    def __init__(self):
        home = Path(os.environ.get("RL4CO_ENVIRONMENT") or cache_folder() / "rl4co")
        if not list(home.glob("lib/*/site-packages/rl4co")):
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run([home / "bin/pip", "install", "--quiet", *REQUIREMENTS], check=True)
        command = [home / "bin/python", "-W", "ignore", Path(__file__).with_name("rl4co_side.py")]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )

    def ask(self, task, **request):
        print(json.dumps({"task": task, **request}, default=str), file=self._process.stdin)
        return json.loads(self._process.stdout.readline())


def handed_over(instances, count, folder):
    """The paper's weights for a set, and the files from which rl4co reads them and the set."""
    weights = load_weights(parse_specs("am-greedy")[0].bind(instances.first(1)).solver.file)
    np.savez(folder / "weights.npz", **in_their_names(weights))
    routebench.generate(instances, folder / "instances.npz", count)
    return weights, {name: folder / f"{name}.npz" for name in ("weights", "instances")}


def in_their_names(weights):
    """The same network as rl4co's tensors, so that both sides make the same routes."""
    shape, ours = weights
    names = {
        "embed": "encoder.init_embedding.init_embed",
        "depot": "encoder.init_embedding.init_embed_depot",
        "graph": "decoder.project_fixed_context",
    }
    parts = {
        "qkv": "0.module.Wqkv",
        "out": "0.module.out_proj",
        "norm1": "1.normalizer",
        "up": "2.module.lins.0",
        "down": "2.module.lins.1",
        "norm2": "3.normalizer",
    }
    for k in range(shape.layers):
        names |= {f"layers.{k}.{a}": f"encoder.net.layers.{k}.{b}" for a, b in parts.items()}
    split = {name: name.rpartition(".") for name in ours}
    theirs = {f"{names[m]}.{t}": ours[name] for name, (m, _, t) in split.items() if m in names}
    nodes, queries, anchors = np.split(ours["project.weight"], [3 * WIDTH, 4 * WIDTH])
    context = np.c_[queries, ours["step"]] if shape.has_depot else np.c_[anchors, queries]
    decoder = {
        "project_node_embeddings.weight": nodes,
        "pointer.project_out.weight": np.eye(WIDTH),
        "context_embedding.project_context.weight": context,
    }
    if not shape.has_depot:
        decoder["context_embedding.W_placeholder"] = np.linalg.lstsq(context, ours["step"])[0]
    if "remaining" in ours:
        decoder["dynamic_embedding.projection.weight"] = ours["remaining"].reshape(-1, 1)
    return theirs | {f"decoder.{name}": value for name, value in decoder.items()}
