"""The training loop: steps, epochs, checkpoints, the log, and resuming."""

import csv
import hashlib
import io
import logging
import os
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from numba.core.event import install_timer

from routebench.common.errors import InputError
from routebench.common.files import remove_abandoned_drafts, write_text
from routebench.common.paths import portable
from routebench.common.wording import duration
from routebench.neural import weights
from routebench.neural.training.distributed import ProcessGroup
from routebench.neural.training.record import CHECKPOINT, Record, read_record
from routebench.neural.training.stopping import deferred_signals
from routebench.neural.training.trainer import Trainer
from routebench.neural.weights import FILE_NAME

log = logging.getLogger(__name__)

METRICS = "metrics.csv"

_SECONDS_BETWEEN_CHECKPOINTS = 60


def run(
    trainer: Trainer,
    recipe: Any,
    group: ProcessGroup,
    folder: Path,
    init: Path | None,
    seconds: float,
    on_step: Callable[[int], None],
) -> Record:
    """Train until the recipe's last step, or for `seconds`."""
    record = _resume(trainer, asdict(recipe), folder, init)
    if group.is_leader and record.step:  # A kill may have come between the checkpoint and these.
        _publish(trainer, record, folder)
    started = saved = time.monotonic()
    with deferred_signals() as signals:
        while record.step < recipe.epochs * recipe.steps:
            epoch_ends = (record.step + 1) % recipe.steps == 0
            _step(trainer, record, epoch_ends)
            on_step(record.step)
            if group.is_leader and epoch_ends:
                _log_epoch(record, record.step // recipe.steps, trainer.validate())
            now = time.monotonic()
            stops = group.mean(bool(signals) or now - started >= seconds) > 0
            is_due = epoch_ends or stops or now > saved + _SECONDS_BETWEEN_CHECKPOINTS
            if group.is_leader and is_due:
                _save(trainer, record, folder)
                saved = time.monotonic()
            if stops:
                log.info(f"stopped at step {record.step:,}; the same command goes on from there")
                break
    return record


def _step(trainer: Trainer, record: Record, epoch_ends: bool) -> None:
    before, compiling = time.monotonic(), [0.0]
    with install_timer("numba:compiler_lock", compiling.append):
        record.instances += trainer.step(record.step)
        if epoch_ends:
            trainer.end_epoch()
    record.step += 1
    record.seconds += time.monotonic() - before - sum(compiling)


def _resume(trainer: Trainer, recipe: dict[str, Any], folder: Path, init: Path | None) -> Record:
    if not (folder / CHECKPOINT).exists():
        if taken := [name for name in (FILE_NAME, METRICS) if (folder / name).exists()]:
            raise InputError(f"{folder / taken[0]} would be overwritten; choose another --output")
        if init is not None:
            trainer.start_from(init)
        folder.mkdir(parents=True, exist_ok=True)
        if init is None:
            return Record(recipe, init="")
        checksum = weights.checksum(weights.weights_file(init))
        return Record(recipe, init=checksum, init_name=_name_digest(init))
    record = read_record(folder)
    if init and not init.exists():
        _excuse_missing(init, record, folder)
    elif init and record.init not in (None, weights.checksum(weights.weights_file(init))):
        raise InputError(
            f"{folder} holds a run that did not start from the weights in {init}; "
            "choose another --output, or leave --init out to go on with it"
        )
    # An option that is newer than the checkpoint was off.
    record.recipe = dict.fromkeys(recipe, False) | record.recipe
    # More epochs only make the run longer, unless the rate's decay depends on them.
    for name in sorted(recipe.keys() - (set() if recipe["decay"] else {"epochs"})):
        if recipe[name] != record.recipe[name]:
            why = ", and its decay depends on them" if name == "epochs" else ""
            raise InputError(
                f"{folder} holds a run with {name}={record.recipe[name]}, not {recipe[name]}"
                f"{why}; choose another --output"
            )
    trainer.load({k: torch.tensor(v) for k, v in weights.read_tensors(folder / CHECKPOINT).items()})
    remove_abandoned_drafts(folder)
    finished = record.step >= recipe["epochs"] * recipe["steps"]
    log.info(f"{'already finished, at' if finished else 'going on from'} step {record.step:,}")
    record.recipe = recipe
    return record


def _name_digest(init: Path) -> str:
    """Models are passed on with their record, and should not tell of the user's folders."""
    return hashlib.sha256(os.fsencode(portable(init))).hexdigest()[:12]


def _excuse_missing(init: Path, record: Record, folder: Path) -> None:
    """The weights that a run started from may be gone. Any other name is a mistake."""
    if record.init == "" or record.init_name not in (None, _name_digest(init)):
        raise InputError(
            f"there is no file {init}, and the run in {folder} did not start from it; "
            "leave --init out to go on with that run"
        )
    log.warning(f"there is no file {init}; going on from the checkpoint in {folder}")


def _log_epoch(record: Record, epoch: int, figures: dict[str, float]) -> None:
    progress = {"epoch": epoch, "instances": record.instances, "seconds": record.seconds}
    record.metrics.append(progress | figures)
    shown = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
    log.info(
        f"epoch {epoch}, {record.instances:,} instances in {duration(record.seconds)}: {shown}"
    )


def _save(trainer: Trainer, record: Record, folder: Path) -> None:
    """The checkpoint goes first: it marks the folder as a run's, and the rest follows from it."""
    state = {name: value.contiguous().numpy(force=True) for name, value in trainer.state().items()}
    weights.write_tensors(folder / CHECKPOINT, state, record=asdict(record))
    _publish(trainer, record, folder)


def _publish(trainer: Trainer, record: Record, folder: Path) -> None:
    about = asdict(record) | {"metrics": record.metrics[-1:]}
    trainer.save_model(folder / FILE_NAME, training=about)
    if record.metrics:
        text = io.StringIO()
        table = csv.DictWriter(text, record.metrics[0], lineterminator="\n")
        table.writeheader()
        table.writerows(record.metrics)
        write_text(folder / METRICS, text.getvalue())
