"""Training a model."""

import logging
from contextlib import closing
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

from routebench.common.values import typed
from routebench.neural.training.recipe import SelfPlayRecipe
from routebench.neural.training.starting import plan
from routebench.running.gpus import usable_cards
from routebench.running.machine import usable_cores
from routebench.running.progress import steps_bar
from routebench.solver.interface import require_positive

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def train(
    problem: str,
    n: int,
    output: str | Path,
    *,
    init: str | Path | None = None,
    time: float | None = None,
    device: str = "auto",
    workers: int | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """Train into the folder `output`, or go on with the run that it holds. Return the metrics.

    Args:
        problem: Its name, such as `cvrp`.
        n: The number of customers or boxes.
        output: The run's folder.
        init: Weights to start from, and take the network's options of: a path, `paper`, `bundled`.
        time: Stop this call after so many seconds.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        workers: The threads to use. By default, one for each core.
        options: Those of `routebench train`, such as `epochs` or `smallest_n`.
    """
    time = None if time == inf else typed("time", time, float | None)
    workers = typed("workers", workers, int | None)
    require_positive({"time": time, "workers": workers})
    recipe, start = plan(problem, Path(output), init, options | {"n": n})
    if idle := recipe.idle_options():
        log.warning(f"with the other options, these have no effect: {', '.join(idle)}")
    cards = [card.number for card in usable_cards(device)]
    import pandas as pd
    import torch

    from routebench.neural.training import loop
    from routebench.neural.training.distributed import ProcessGroup

    threads = torch.get_num_threads()
    with closing(ProcessGroup(cards)) as group, torch.random.fork_rng([]):
        torch.manual_seed(recipe.seed)
        torch.set_num_threads(workers or max(usable_cores() // group.size, 1))
        torch.set_flush_denormal(True)  # Peaked attention is full of them, and they are slow.
        try:
            with steps_bar(recipe.epochs * recipe.steps, shown=group.is_leader) as on_step:
                given = Path(output), start, time or inf, on_step
                record = loop.run(_trainer(recipe, group), recipe, group, *given)
        finally:
            torch.set_num_threads(threads)
            torch.set_flush_denormal(False)
    return pd.DataFrame(record.metrics)


def _trainer(recipe: Any, group: Any) -> Any:
    if isinstance(recipe, SelfPlayRecipe):
        from routebench.neural.training.self_play import SelfPlayTrainer

        return SelfPlayTrainer(recipe, group)
    from routebench.neural.training.routing import RoutingTrainer

    return RoutingTrainer(recipe, group)
