"""Best-known objectives for instance files: from their solutions, or from a CSV."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import isnan, nan
from pathlib import Path
from typing import Any

from routebench.common.errors import InputError
from routebench.common.files import is_same_file
from routebench.formats.instances import SUFFIXES, read_instances
from routebench.formats.judging import judge
from routebench.formats.loaded import Loaded, ReadOptions, reading, unpacked
from routebench.problems import Batch

log = logging.getLogger(__name__)

TABLE_NAMES = ("optima.csv", "best_known.csv")

_SOLUTION_SUFFIXES = tuple(s + z for s in (".sol", ".opt.tour", ".tour") for z in ("", ".gz"))
# CVRPLIB has Instances/ beside Solutions/, and TSPLIB has tsp/ beside tour/.
INSTANCE_FOLDERS = ("instances", "tsp", "atsp", "vrp")
_SOLUTION_FOLDERS = ("Solutions", "solutions", "tour", "tours")
_SYNONYMS = {
    "name": ("instance", "file"),
    "known": ("optimum", "optimal", "bestknown", "bks", "objective", "cost", "recomputedscore"),
}


def read_known(path: Path) -> dict[str, float]:
    """Objectives by the instances' names, in lower case and without endings."""
    from routebench.formats.sheets import read_sheet, require_distinct

    with reading(path) as plain:
        sheet = read_sheet(plain, _SYNONYMS, set(_SYNONYMS).issubset, "name and best_known")
        require_distinct(sheet, _SYNONYMS)
        values = sheet.numbers(["known"])[:, 0].tolist()
    names = [name.lower().removesuffix(".gz") for name in sheet.cells["name"]]
    stems = [Path(name).stem if name.endswith(SUFFIXES) else name for name in names]
    return dict(zip(stems, values, strict=True))


def solutions_of(path: Path, folder: Path | None = None) -> list[Path]:
    """The files that go by an instance's name: in `folder`, or where the libraries keep them."""
    home = folder or path.parent
    folders = [home, *(home / name for name in _SOLUTION_FOLDERS)]
    if folder is None and home.absolute().name.lower() in INSTANCE_FOLDERS:
        folders += [home.absolute().with_name(name) for name in _SOLUTION_FOLDERS]
    names = [unpacked(path).stem + suffix for suffix in _SOLUTION_SUFFIXES]
    found = (each / name for each in filter(Path.is_dir, folders) for name in names)
    return list(filter(Path.is_file, found))


def stated_distances(
    path: Path, loaded: Loaded[Any] | None, options: ReadOptions, solutions: Iterable[Path]
) -> str | None:
    """The convention that a solution's stated cost shows, if it is not the file's own.

    `loaded` is None if rounding would flatten the instance.
    """
    exact = replace(options, distances="exact")
    for solution in solutions:
        with suppress(InputError):
            if loaded is None:
                finding = judge(path, read_instances(path, exact), solution, exact)
                if finding.valid and finding.is_stated:
                    return "exact"
            elif fits := judge(path, loaded, solution, options).fits:
                return fits
    return None


def best_known(
    path: Path, loaded: Loaded[Any], options: ReadOptions, solutions: Iterable[Path], listed: float
) -> float:
    """The best of a folder's listed value and the solutions, or NaN."""
    values = list(_objectives(path, loaded, options, solutions))
    instance = loaded.instances
    # A list does not say how it rounds. Whole values go with whole distances, as TSPLIB has them.
    by_the_book = options.distances != "exact"
    if instance.name == "sdvrp" or isnan(listed):
        pass
    elif (
        not instance.has_distances
        or (listed.is_integer() if by_the_book else not (listed.is_integer() or instance.maximise))
        or (by_the_book and not instance.whole_distances())
    ):
        values.append(listed)
    elif by_the_book and not values:
        log.warning(f"{path.name}: its listed value, {listed:g}, seems to be for --distances exact")
    return max(values, default=nan) if instance.maximise else min(values, default=nan)


def require_unclaimed(output: Path) -> None:
    """Refuse to write over a file that gives the instances near it their known values."""
    stems = (output.name.removesuffix(s) for s in _SOLUTION_SUFFIXES if output.name.endswith(s))
    home = output.absolute().parent
    folders = [home]
    if home.name in _SOLUTION_FOLDERS:
        beside = (f for f in home.parent.iterdir() if f.name.lower() in INSTANCE_FOLDERS)
        folders += [home.parent, *beside]
    endings = [suffix + packed for suffix in SUFFIXES for packed in ("", ".gz")]
    owners = (
        folder / (stem + ending) for stem in stems for folder in folders for ending in endings
    )
    if output.is_file() and (output.name in TABLE_NAMES or any(map(Path.is_file, owners))):
        raise InputError(f"{output} holds known values of instances beside it; choose another name")


def objective_to_keep(
    path: Path | None, loaded: Loaded[Batch], options: ReadOptions, output: Path
) -> float:
    """That of the known solution which writing `output` would replace, or NaN if there is none.

    Refuse if it is a solution under other options, since the two cannot be compared.
    """
    if not output.is_file():
        return nan
    if path is None or not any(is_same_file(output, file) for file in solutions_of(path)):
        require_unclaimed(output)
        return nan
    try:
        finding = judge(path, loaded, output, options)
    except InputError:
        return nan
    if finding.fits or _solves_the_plain_file(path, loaded, output):
        raise InputError(
            f"{output} is the known solution of {path.name} under other options; "
            "choose another name"
        )
    return finding.objective


def _solves_the_plain_file(path: Path, loaded: Loaded[Batch], solution: Path) -> bool:
    """Whether options have made another instance of the file, and this is for the file as it is."""
    with suppress(InputError):
        plain = read_instances(path, ReadOptions())
        if plain.instances.digests() != loaded.instances.digests():
            return judge(path, plain, solution, ReadOptions()).valid
    return False


def _objectives(
    path: Path, loaded: Loaded[Batch], options: ReadOptions, solutions: Iterable[Path]
) -> Iterator[float]:
    for solution in solutions:
        try:
            finding = judge(path, loaded, solution, options)
        except InputError as error:
            log.warning(f"not used as a reference: {error}")
            continue
        if finding.valid:
            yield finding.objective
        else:
            log.warning(f"{solution.name} is not used as a reference: {finding.fault}")
