"""Write data/sets/files.csv and instances.csv: the named sets' checksums and published values.

python results/build_catalogue.py MIRROR OPTIMA

MIRROR holds the repositories of data/sets/sets.toml at their commits, as OWNER/REPOSITORY/PATH.
OPTIMA is a CSV of TSPLIB's optima, with the columns name and optimum.
"""

import csv
import hashlib
import sys
from pathlib import Path

import numpy as np

from routebench.datasets.catalogue import FOLDER, definitions
from routebench.datasets.named import by_recipe, read_member
from routebench.formats.judging import judge
from routebench.formats.known import read_known, solutions_of
from routebench.formats.loaded import ReadOptions
from routebench.formats.solutions import read_solution


def published(definition, path, loaded, optima):
    if not definition.published:
        return np.full(len(loaded.instances), np.nan)
    if loaded.known is not None:
        return loaded.known
    if definition.is_optimal:
        return [optima[path.stem.lower()]]
    (solution,) = solutions_of(path)
    finding = judge(path, loaded, solution, ReadOptions(distances=definition.distances))
    if finding.valid:
        return [finding.objective]
    print(f"{solution.name}: {finding.fault}; its stated cost is taken")
    return [float(read_solution(solution).stated)]


def write(name, header, rows):
    with (FOLDER / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def main(mirror, optima):
    files, instances = [], []
    for name, definition in definitions().items():
        home, rows = mirror / definition.repository, []
        paths = sorted(home.glob(definition.files)) if definition.files else [None]
        for path in (p for p in paths if not p or p.stem not in definition.without):
            loaded = read_member(definition, path) if path else by_recipe(definition)
            if path:
                checksum = hashlib.sha256(path.read_bytes()).hexdigest()
                files.append([definition.repository, path.relative_to(home).as_posix(), checksum])
            file = path.name if "*" in definition.files else name
            values = published(definition, path, loaded, optima)
            for digest, value in zip(loaded.instances.digests(), values, strict=True):
                text = "" if np.isnan(value) else str(float(value)).removesuffix(".0")
                rows.append([name, file, loaded.instances.n, f"{digest:016x}", text])
        instances += sorted(rows, key=lambda row: row[2])
    write("files.csv", ["repository", "path", "sha256"], files)
    write("instances.csv", ["set", "file", "n", "digest", "published"], instances)


if __name__ == "__main__":
    main(Path(sys.argv[1]), read_known(Path(sys.argv[2])))
