"""An experiment's results as one zip file, from which a reviewer rechecks them without solving.

It holds the experiment's own rows only, and none of the paths that a store keeps.
"""

import io
import json
import platform
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from routebench import __version__
from routebench.common.errors import InputError
from routebench.common.files import replacing
from routebench.datasets.dataset import Dataset, Source, among
from routebench.datasets.files import Files
from routebench.datasets.generated import InstanceSet
from routebench.datasets.listing import name_checksums
from routebench.experiments.citations import bibtex
from routebench.experiments.file import ExperimentFile, SetEntry, parse_experiment
from routebench.experiments.finding import Found, tables_of
from routebench.formats.loaded import MAX_FILE_BYTES, reading
from routebench.problems import PROBLEMS, Batch, Metric
from routebench.problems.tolerances import PROOF_PRECISION
from routebench.references.named import Known
from routebench.references.store import ReferenceStore
from routebench.reporting.references import Kind, References, find_references
from routebench.reporting.rows import Row, Seed
from routebench.reporting.sets import StoredSet
from routebench.reporting.table import Table
from routebench.reporting.view import Block
from routebench.store import Header, Results
from routebench.store.revisions import Method
from routebench.store.solutions import solutions_in

FORMAT_VERSION = 1

_EXPERIMENT, _MANIFEST, _CSV = "experiment.toml", "manifest.json", "tables.csv"
_LIBRARIES = "numpy", "numba", "scipy", "torch", "ortools"
# Two machines add up one route a little differently.
_SAME = 1e-9
_README = """\
The results of experiment.toml, with every route. To check them all and print the tables:

    routebench recheck THIS_FILE.zip

tables.tex, tables.md, tables.csv   The tables
citations.bib                       The solvers and sets that were used
manifest.json                       Versions, hardware, and what each file under sets/ is
sets/                               Results, references and the authors' own instances

Generated instances are made again, and named sets are downloaded. Times cannot be rechecked.
"""


@dataclass(frozen=True)
class Recheck:
    """`solutions` were checked. `faults` is empty if all is as the archive says."""

    table: Table
    solutions: int
    faults: Sequence[str]


def write_archive(path: Path, text: str, experiment: ExperimentFile, found: Found) -> None:
    table = tables_of(found, experiment, {})
    files: dict[str, str | bytes] = {
        "README.txt": _README,
        _EXPERIMENT: text,
        "tables.tex": table.latex(),
        "tables.md": table.markdown(),
        _CSV: table.csv(),
        "citations.bib": bibtex(block for _, block in found),
    }
    sets = [_stored(f"sets/{k}", entry, block, files) for k, (entry, block) in enumerate(found, 1)]
    manifest = {
        "format": FORMAT_VERSION,
        "versions": {"routebench": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in _LIBRARIES},
        "references_version": ReferenceStore.default().version,
        "hardware": sorted({name for cell in table.cells for name in cell.machines}),
        "sets": sets,
    }
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files | {_MANIFEST: json.dumps(manifest, indent=1)}).items():
            archive.writestr(name, content)


def recheck_archive(path: Path) -> Recheck:
    with reading(path) as plain:
        try:
            with zipfile.ZipFile(plain) as archive:
                if sum(member.file_size for member in archive.infolist()) > 2 * MAX_FILE_BYTES:
                    raise InputError(f"it unpacks to more than {MAX_FILE_BYTES >> 29} GB")
                return _rechecked(archive)
        except InputError:
            raise
        except (zipfile.BadZipFile, pa.ArrowException, LookupError, ValueError, TypeError) as error:
            raise InputError(
                f"it is damaged, or not from `routebench archive` ({error})"
            ) from error


def _parquet(rows: pa.Table) -> bytes:
    buffer = io.BytesIO()
    pq.write_table(rows, buffer, compression="zstd")
    return buffer.getvalue()


def _stored(folder: str, entry: SetEntry, block: Block, files: dict[str, Any]) -> dict[str, Any]:
    """Add the block's files, and return its part of the manifest."""
    references, known, rows = block.references, block.set.known, []
    columns = {"value": references.values, "kind": references.kinds, "best": references.best}
    columns |= {"published": known.published[: len(references.values)]} if known else {}
    files[f"{folder}/references.parquet"] = _parquet(pa.table(columns))
    for row in block.rows:
        seeds = []
        for label, results in row.seeds:
            name = f"{folder}/{len(files)}.parquet"
            # A failure's message may hold a path.
            files[name] = _parquet(results.rows.drop_columns(["message"]))
            header = replace(results.header, dependencies={}, working_folder="", file=None)
            seeds.append({"file": name, "label": label, "header": json.loads(header.to_json())})
        about = "label", "revision", "title", "family", "order", "heading"
        rows.append({key: getattr(row, key) for key in about} | {"seeds": seeds})
    instances: list[dict[str, Any]] = []
    if isinstance(entry.instances, Files):
        digests = np.concatenate([s.results["digest"] for row in block.rows for s in row.seeds])
        for dataset in entry.instances.datasets(entry.limit):
            if len(used := dataset[np.flatnonzero(among(dataset.digests, digests))]):
                buffer, name = io.BytesIO(), f"{folder}/instances-{len(instances) + 1}.npz"
                np.savez(
                    buffer,
                    allow_pickle=False,
                    names=np.asarray(used.names),
                    **used.instances.arrays(),
                )
                files[name] = buffer.getvalue()
                instances.append({"file": name, "metric": getattr(used.instances, "metric", None)})
    return {
        "entry": entry.title,
        "title": block.title,
        "source": asdict(block.source),
        "references": f"{folder}/references.parquet",
        "reference_names": [references.names[kind] for kind in Kind],
        "published_as": known.published_as if known else "",
        "instances": instances,
        "rows": rows,
    }


def _rechecked(archive: zipfile.ZipFile) -> Recheck:
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] > FORMAT_VERSION:
        raise InputError(f"it is in archive format {manifest['format']}; upgrade routebench")
    experiment = parse_experiment(archive.read(_EXPERIMENT).decode())
    entries, found, faults, count = {entry.title: entry for entry in experiment.sets}, [], [], 0
    for about in manifest["sets"]:
        entry, block = entries[about["entry"]], _block(archive, about)
        datasets = list(_datasets(archive, about, entry, block))
        for label, results in (seed for row in block.rows for seed in row.seeds):
            count += int(results.good.sum())
            faults += [f"{block.title}, {label}, {text}" for text in _faults(results, datasets)]
        if manifest["references_version"] == ReferenceStore.default().version:
            faults += _reference_faults(block, datasets)
        found.append((entry, block))
    table = tables_of(found, experiment, {})
    if not _has_the_figures(archive.read(_CSV), table):
        faults.append(f"{_CSV} does not follow from the results")
    return Recheck(table, count, faults)


def _block(archive: zipfile.ZipFile, about: dict[str, Any]) -> Block:
    def read(name: str) -> pa.Table:
        return pq.read_table(io.BytesIO(archive.read(name)))

    rows, source = [], Source(**about["source"])
    for row in about["rows"]:
        seeds = [
            Seed(
                seed["label"],
                Results(Header.from_json(json.dumps(seed["header"]).encode()), read(seed["file"])),
            )
            for seed in row["seeds"]
        ]
        rows.append(
            Row(Method.of(seeds[0].results.header), marks=(), entries=(), **row | {"seeds": seeds})
        )
    stored = read(about["references"])
    values, kinds, best = (stored[name].to_numpy() for name in ("value", "kind", "best"))
    known = None
    if "published" in stored.column_names:
        known = Known(
            values, kinds == Kind.OPTIMAL, stored["published"].to_numpy(), about["published_as"]
        )
    names = dict(zip(Kind, about["reference_names"], strict=True))
    references = References(PROBLEMS[source.problem], values, kinds, names, best)
    if source.is_generated:
        references = replace(
            references, whole_mean=find_references(StoredSet.generated(source), rows).whole_mean
        )
    return Block(StoredSet(source, source, known=known), rows, references, title=about["title"])


def _datasets(
    archive: zipfile.ZipFile, about: dict[str, Any], entry: SetEntry, block: Block
) -> Iterator[Dataset]:
    if isinstance(entry.instances, InstanceSet):
        yield Dataset.generated(entry.instances, entry.limit or 1)
    elif not isinstance(entry.instances, Files):
        yield from entry.instances.datasets(entry.limit)
    for each in about["instances"]:
        arrays: dict[str, Any] = dict(
            np.load(io.BytesIO(archive.read(each["file"])), allow_pickle=False)
        )
        names = arrays.pop("names")
        arrays |= {} if each["metric"] is None else {"metric": Metric(each["metric"])}
        instances: Batch = PROBLEMS[block.source.problem](**arrays)
        instances.validate()
        digests = instances.digests() ^ name_checksums(names)
        yield Dataset(block.source, instances, np.arange(len(names)), digests, names)


def _faults(results: Results, datasets: Sequence[Dataset]) -> Iterator[str]:
    solved = results.where(results.good)
    unseen = dict(zip(solved["digest"].tolist(), range(len(solved)), strict=True))
    for dataset in datasets:
        here = np.flatnonzero(dataset.firsts & among(dataset.digests, solved["digest"]))
        if not len(here):
            continue
        rows = solved.rows.take([unseen.pop(digest) for digest in dataset.digests[here].tolist()])
        verdict = dataset.instances[here].check(solutions_in(rows, dataset.instances.form))
        stated, positions = rows["objective"].to_numpy(), rows["position"].to_numpy()
        for k in np.flatnonzero(~np.isclose(verdict.objective, stated, _SAME, 0)).tolist():
            fault = verdict.faults.get(
                k, f"it scores {verdict.objective[k]:.12g}, not {stated[k]:.12g}"
            )
            yield f"instance {positions[k]}: {fault}"
    if unseen:
        yield f"{len(unseen):,} results are for instances that are not the set's"


def _reference_faults(block: Block, datasets: Sequence[Dataset]) -> list[str]:
    """A reference may be from a method that is not in the archive, but never easier than ours."""
    problem, stated = block.references.problem, block.references.values
    ours = find_references(StoredSet.generated(block.source), block.rows).values
    if not block.source.is_generated:
        ours = np.where(block.references.kinds[: len(ours)] == Kind.FOUND, ours, np.nan)
        for dataset in (dataset for dataset in datasets if dataset.known is not None):
            inside = dataset.positions < len(ours)
            ours[dataset.positions[inside]] = np.asarray(dataset.known)[inside]
    easier = int((problem.gap(stated[: len(ours)], ours) > 100 * PROOF_PRECISION).sum())
    return (
        [f"{block.title}: {easier:,} references are worse than known solutions"] if easier else []
    )


def _has_the_figures(archived: bytes, table: Table) -> bool:
    import pandas as pd

    theirs, ours = pd.read_csv(io.BytesIO(archived)), table.frame()
    figures = ["instances", "failed", "objective", "gap_percent"]
    return len(theirs) == len(ours) and np.allclose(
        theirs[figures], ours[figures], _SAME, _SAME, True
    )
