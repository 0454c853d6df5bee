"""The commands about the solvers themselves."""

import click

from routebench.cli.output import deliver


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
        lines = [f"    {key + ':':12}{value}\n" for key, value in facts.items() if value]
        deliver(f"{click.style(solver.name, bold=True)}: {state}\n{''.join(lines)}")


@click.command()
@click.argument("name", metavar="lkh|hgs|concorde|am-weights")
def install(name: str) -> None:
    """Put a solver that pip cannot install, or the paper's weights, into the cache."""
    from routebench.api.inventory import install

    deliver(f"{name} is installed at {install(name)}\n")
