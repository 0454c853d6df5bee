"""The VRP variants: ruin-recreate beside PyVRP on one core, and the bundled model.

python benchmarks/variants.py [generated|named|model]... [--limit K] [--workers W]
"""

import click
from measuring import conclude, hold, measured, show

from routebench import InstanceSet, NamedSet
from routebench.problems import VARIANTS

SECONDS_A_CUSTOMER = 0.03


def generated(limit, workers):
    for variant in VARIANTS:
        ours, theirs = (
            gap(InstanceSet(variant, 100), solver, limit or 100, workers)
            for solver in ("ruin-recreate:time=0.25", "pyvrp:time=1")
        )
        hold(f"{variant}100: our gap in 0.25 s, and PyVRP's in 1 s", ours, "<=", theirs)


def named(limit, workers):
    for name in "solomon", "homberger1000":
        ours, theirs = (
            gap(NamedSet(name), f"{solver}:time={SECONDS_A_CUSTOMER * share}n", limit, workers)
            for solver, share in (("ruin-recreate", 0.5), ("pyvrp", 1))
        )
        hold(f"{name}: our gap in half the time, and PyVRP's", ours, "<=", theirs)


def model(limit, workers):
    for variant in VARIANTS:
        instances = InstanceSet(variant, 100)
        show(f"{variant}100: greedy", gap(instances, "am-greedy", limit, workers))
        hold("    multistart", gap(instances, "am-multistart", limit, workers), "<=", 6)


def gap(instances, solver, limit, workers):
    return measured(instances, solver, limit, workers)["gap_percent"].mean()


PARTS = {part.__name__: part for part in (generated, named, model)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--limit", type=int)
@click.option("--workers", type=int, default=1)
def main(parts, limit, workers):
    for part in parts or PARTS:
        PARTS[part](limit, workers)
    conclude()


if __name__ == "__main__":
    main()
