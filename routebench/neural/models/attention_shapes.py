"""The sizes of the attention model, for its torch module and its kernels."""

from typing import TYPE_CHECKING

from routebench.problems.variants import ALL_VARIANTS, VARIANTS

if TYPE_CHECKING:
    from routebench.neural.models.architecture import Architecture

WIDTH, HEADS, HEAD_WIDTH = 128, 8, 16
HALF = WIDTH // 2
CLIP = 10.0
NORM_EPSILON = 1e-5
SETTINGS_FILE = "args.json"

# What the decoder needs of each node, side by side. Only TSP has anchors: its first node's query.
KEYS, VALUES, LOGIT_KEYS, QUERIES, ANCHORS = range(5)

_FEATURES = {"tsp": 2, "cvrp": 3, "sdvrp": 3, "op": 3, "pctsp": 4, "spctsp": 4}
_CENTRED_FEATURES = 7
_RESOURCE_FEATURES = 6
PROBLEMS = *_FEATURES, *VARIANTS, ALL_VARIANTS


def node_features(architecture: "Architecture") -> int:
    centred = architecture.centred and architecture.has_depot
    own = _CENTRED_FEATURES if centred else _FEATURES.get(architecture.problem, _FEATURES["cvrp"])
    return own + _RESOURCE_FEATURES * architecture.has_resources


def tensor_shapes(architecture: "Architecture") -> dict[str, tuple[int, ...]]:
    """Matrices are output by input."""
    layers, has_depot, distance = architecture.layers, architecture.has_depot, architecture.distance
    statistics = ("running_mean", "running_var") if architecture.norm == "batch" else ()
    layer = {
        "qkv.weight": (3 * WIDTH, WIDTH),
        "out.weight": (WIDTH, WIDTH),
        "up.weight": (architecture.hidden, WIDTH),
        "up.bias": (architecture.hidden,),
        "down.weight": (WIDTH, architecture.hidden),
        "down.bias": (WIDTH,),
        **{f"norm{k}.{name}": (WIDTH,) for k in "12" for name in ("weight", "bias", *statistics)},
        **({"distance": (HEADS,)} if distance else {}),
    }
    return {
        "embed.weight": (WIDTH, node_features(architecture)),
        "embed.bias": (WIDTH,),
        **({"depot.weight": (WIDTH, 2), "depot.bias": (WIDTH,)} if has_depot else {}),
        **{f"layers.{k}.{n}": arch for k in range(layers) for n, arch in layer.items()},
        "project.weight": ((5 - has_depot) * WIDTH, WIDTH),
        "graph.weight": (WIDTH, WIDTH),
        # The query of TSP's first step; otherwise that of one unit of budget left.
        "step": (WIDTH,),
        # What a unit of remaining demand, or of waiting, adds to a key, a value and a logit key.
        **(
            {"remaining": (3, WIDTH)}
            if architecture.problem == "sdvrp" or architecture.has_resources
            else {}
        ),
        # Times a node's embedding, it is added to that node's logit.
        **({"logit_bias": (WIDTH,)} if architecture.model == "pomo" else {}),
        # One for each head, and one for the logits.
        **({"distance": (HEADS + 1,)} if distance else {}),
    }
