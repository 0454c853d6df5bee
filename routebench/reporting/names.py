"""What papers call the built-in solvers."""

import re

_NAMES = {
    "nearest-neighbor": "Nearest neighbour",
    "nearest-insertion": "Nearest insertion",
    "random-insertion": "Random insertion",
    "farthest-insertion": "Farthest insertion",
    "christofides": "Christofides",
    "insertion": "Insertion (I1)",
    "savings": "Clarke-Wright",
    "sweep": "Sweep",
    "tsiligirides": "Tsiligirides",
    "ortools": "OR-Tools",
    "concorde": "Concorde",
    "lkh": "LKH-3",
    "gurobi": "Gurobi",
    "hgs": "HGS",
    "pyvrp": "PyVRP",
    "compass": "Compass",
    "ruin-recreate": "Ruin-recreate",
    "ils": "ILS",
    "ga": "GA",
    "reopt": "REOPT",
    "am-greedy": "AM",
    "am-sampling": "AM",
    "am-beam": "AM",
    "am-multistart": "AM",
    "pomo": "POMO",
    "lehd": "LEHD",
    "bq": "BQ",
    "bq-perceiver": "BQ-Perceiver",
    "pointer": "Pointer Network",
    "lego": "Lego",
    "skyline": "Skyline",
    "mcts": "MCTS",
    "r2": "R2",
}
_WORDS = {
    "time": "{} s",
    "iterations": "{} iter.",
    "samples": "sampling {}",
    "width": "beam {}",
    "simulations": "{} sim.",
    "weights": "{}",
    "polish": "+{}",
}
_UNSAID = "weights=paper", "samples=1"
_LABEL = re.compile(r"([\w-]+)(?::(.*?))?( \[.*\])?", re.DOTALL)
_BUDGETS = re.compile(r",?\b(time|iterations|samples|width|simulations|symmetries|seed)=[\d.e+n-]+")


def paper_name(label: str) -> str:
    """A row's label as a paper would have it. Those of users' solvers stay as they are."""
    if not (found := _LABEL.fullmatch(label)) or found[1] not in _NAMES:
        return label
    settings = [s for s in re.split(r",(?=[\w-]+=)", found[2] or "") if s and s not in _UNSAID]
    pairs = sorted((s.partition("=")[::2] for s in settings), key=lambda pair: pair[0] == "weights")
    details = [
        _WORDS[key].format(value) if key in _WORDS else f"{key}={value}" for key, value in pairs
    ]
    if found[1].startswith("am-") and not dict(pairs).keys() & {"samples", "width"}:
        details.insert(0, found[1].removeprefix("am-"))
    return _NAMES[found[1]] + (f" ({', '.join(details)})" if details else "") + (found[3] or "")


def family_of(label: str) -> str:
    """Its name without its budgets and seed. A figure joins the rows of one family."""
    rest = _BUDGETS.sub("", label).replace(":,", ":").removesuffix(":")
    return paper_name(rest)


def with_details(name: str, details: list[tuple[str, str]]) -> str:
    """For one of the rows that a name with a list of values stands for."""
    words = (_WORDS.get(key, f"{key}={{}}").format(value) for key, value in details)
    return f"{name} ({', '.join(words)})" if details else name
