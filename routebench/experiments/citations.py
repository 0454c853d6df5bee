"""BibTeX for the solvers and sets that an experiment used."""

from collections.abc import Iterable

from routebench.datasets.catalogue import citations, definitions
from routebench.problems import PACKING, VARIANTS
from routebench.reporting.view import Block

_BY_SOLVER = {
    "am-greedy": ["kool2019attention"],
    "am-sampling": ["kool2019attention"],
    "am-beam": ["kool2019attention"],
    "am-multistart": ["kool2019attention", "kwon2020pomo"],
    "pomo": ["kwon2020pomo"],
    "lehd": ["luo2023neural"],
    **dict.fromkeys(("bq", "bq-perceiver"), ("drakulic2023bq",)),
    "pointer": ["vinyals2015pointer"],
    "savings": ["clarke1964scheduling"],
    "insertion": ["solomon1987algorithms"],
    "sweep": ["gillett1974heuristic"],
    "christofides": ["christofides1976worst"],
    "tsiligirides": ["tsiligirides1984heuristic"],
    **dict.fromkeys(
        ("nearest-neighbor", "nearest-insertion", "random-insertion", "farthest-insertion"),
        ("rosenkrantz1977analysis",),
    ),
    "ruin-recreate": ["christiaens2020slack", "nagata2013powerful"],
    "concorde": ["applegate2006traveling"],
    "lkh": ["helsgaun2017extension"],
    "hgs": ["vidal2022hybrid"],
    "pyvrp": ["wouda2024pyvrp"],
    "ortools": ["ortools"],
    "gurobi": ["gurobi"],
    "compass": ["kobeaga2018efficient"],
    **dict.fromkeys(("ils", "ga", "reopt"), ("kool2019attention",)),
    **dict.fromkeys(("r2", "mcts", "lego"), ("laterre2018ranked",)),
    "skyline": ["burke2004new"],
}
_BY_PROBLEM = dict.fromkeys(PACKING, "laterre2018ranked")
_BY_PROBLEM |= dict.fromkeys(VARIANTS, "berto2024routefinder")
_BY_LAYOUT = {
    "gaussian-mixture": "zhou2023towards",
    "explosion": "fang2024invit",
    "implosion": "fang2024invit",
    "rotation": "bossek2019evolving",
}


def bibtex(blocks: Iterable[Block]) -> str:
    keys: list[str] = []
    for block in blocks:
        source = block.source
        if source.is_generated:
            keys.append(_BY_PROBLEM.get(source.problem, "kool2019attention"))
            keys += [key for name, key in _BY_LAYOUT.items() if f"layout={name}" in source.variant]
        elif source.variant in definitions():
            keys.append(definitions()[source.variant].citation)
        for row in block.rows:
            keys += _BY_SOLVER.get(row.method.spec.partition(":")[0], ())
    return "\n".join(map(_entry, dict.fromkeys(keys)))


def _entry(key: str) -> str:
    facts = dict(citations()[key])
    kind, facts["title"] = facts.pop("type"), f"{{{facts['title']}}}"
    return f"@{kind}{{{key},\n" + "".join(f"  {k} = {{{v}}},\n" for k, v in facts.items()) + "}\n"
