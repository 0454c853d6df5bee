"""The commands about the sets and solvers themselves."""

from math import isnan

import click

from routebench.cli.output import deliver


@click.command()
@click.argument("names", nargs=-1)
def sets(names: tuple[str, ...]) -> None:
    """List the named sets, with their sources and references."""
    from routebench.api.inventory import sets

    for each in sets(*names):
        span = " to ".join(f"{n:,}" for n in sorted({each.smallest, each.largest}))
        mean, published = each.reference_mean, each.published_mean
        reference = each.reference if isnan(mean) else f"{each.reference}, mean {mean:.4f}"
        facts = {
            "distances": each.distances,
            "reference": reference,
            "published": f"mean {published:.4f}" if published > mean else "",
            "source": each.source,
            "cite": each.citation,
            "note": each.note,
        }
        _show(each.name, f"{each.instances} {each.problem.upper()} instances, n = {span}", facts)


@click.command()
@click.argument("names", nargs=-1)
def solvers(names: tuple[str, ...]) -> None:
    """List the solvers, and try whether each works here."""
    from routebench.api.inventory import solvers

    for solver in solvers(*names):
        facts = {
            "problems": ", ".join(solver.problems),
            "parameters": solver.parameters,
            "version": solver.version,
            "licence": solver.licence,
        }
        state = "works" if solver.trouble is None else f"not available: {solver.trouble}"
        _show(solver.name, state, facts)


def _show(name: str, summary: str, facts: dict[str, str]) -> None:
    lines = [f"    {key + ':':12}{value}\n" for key, value in facts.items() if value]
    deliver(f"{click.style(name, bold=True)}: {summary}\n{''.join(lines)}")


@click.command()
@click.argument("name", metavar="lkh|hgs|concorde|am-weights")
def install(name: str) -> None:
    """Put a solver that pip cannot install, or the paper's weights, into the cache."""
    from routebench.api.inventory import install

    deliver(f"{name} is installed at {install(name)}\n")


@click.command("compile")
@click.option("--workers", type=click.IntRange(min=1), help="[default: all cores]")
def compile_ahead(workers: int | None) -> None:
    """Compile everything now, as for an image or a cluster, and not on first use."""
    from routebench.api.compiling import precompile

    deliver(f"The compiled code is in {precompile(workers)}\n")
