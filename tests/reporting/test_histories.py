"""Random histories of a store, held after each step against a plain model of what it should show.

The model knows nothing of headers, revisions or listings. It remembers which model solved which
points, and works out every figure from the points and the routes.
"""

import json
import math
import random
import re
import shutil
from html import unescape
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import pytest

import routebench
from routebench import Files, InputError, InstanceSet
from routebench.reporting import report

# `sweep` sorts the points along a direction that its data names. The others fail or are skipped.
SOLVERS = """
import json, math, routebench

def along(points, angle):
    key = lambda k: points[k][0] * math.cos(angle) + points[k][1] * math.sin(angle)
    return sorted(range(len(points)), key=key)

def sweep(instance, turn=0):
    return along(instance.coords, json.load(open("data.json")) + turn)

def flaky(instance):
    return [0, 0] if instance.coords[0, 0] < 0.3 else along(instance.coords, 2)

class Small(routebench.Solver):
    problems, max_n = ("tsp",), 6
    def solve(self, instances):
        return routebench.Routes([along(instances.coords[0], 4)])
"""
METHODS = ["s.py:sweep", "s.py:sweep:turn=1", "s.py:flaky", "s.py:Small"]
FOLDERS = ["one/test", "two/test"]
GENERATED = InstanceSet("tsp", 6, seed=5)


class World:
    def __init__(self, rng):
        self.rng, self.along = rng, {}
        exec(SOLVERS, self.along)
        Path("s.py").write_text(SOLVERS)
        self.points = {"": dict(enumerate(map(frozen, GENERATED.first(5).coords)))}
        self.listed, self.versions = {"": set(range(5))}, {}
        # Objectives by method, revision, set and instance, with None for a failure.
        self.solved, self.revisions = {}, {method: [] for method in METHODS}
        self.retrain()
        for folder in FOLDERS:
            self.points[folder], self.listed[folder] = {}, set()
            Path(folder).mkdir(parents=True)
            for name in "abc":
                self.edit(folder, name)

    def retrain(self):
        self.data = self.rng.choice([0, 1.5, 3])
        Path("data.json").write_text(json.dumps(self.data))

    def edit(self, folder=None, name=None):
        """Now and then a file goes back to what it was."""
        folder, name = folder or self.rng.choice(FOLDERS), name or self.rng.choice("abcd")
        size, before = self.rng.randint(5, 8), self.versions.setdefault((folder, name), [])
        points = tuple((self.rng.random(), self.rng.random()) for _ in range(size))
        before.append(self.rng.choice([*before[:1], points]))
        self.points[folder][name] = before[-1]
        Path(folder, f"{name}.csv").write_text(
            "x,y\n" + "".join(f"{x},{y}\n" for x, y in before[-1])
        )

    def run(self):
        name, limit = self.rng.choice(["", *FOLDERS]), self.rng.choice([1, 2, 5, 5])
        methods = self.rng.sample(METHODS, self.rng.randint(1, 2))
        apart, force = self.rng.random() < 0.25, self.rng.random() < 0.15
        store = "apart" if apart else "results/runs"
        instances = Files(name) if name else GENERATED
        run = routebench.run(instances, methods, limit=limit, results=store, force=force, workers=1)
        asked = dict(sorted(self.points[name].items())[:limit])
        ran = [method for method in methods if self.remember(method, name, asked)]
        if ran:
            self.listed[name] = set(self.points[name])
        if not apart:
            return run, dict.fromkeys(ran, (name, asked))
        if ran:
            shutil.copytree("apart", "results/runs", dirs_exist_ok=True)
            shutil.rmtree("apart")
        return None

    def remember(self, method, name, asked):
        revision = self.data if "sweep" in method else None
        angle = {"s.py:flaky": 2, "s.py:Small": 4}.get(method) or self.data + method.count("turn")
        taken = {k: p for k, p in asked.items() if method != "s.py:Small" or len(p) <= 6}
        for instance, points in taken.items():
            tour = [points[k] for k in self.along["along"](points, angle)]
            length = sum(math.dist(*leg) for leg in pairwise([*tour, tour[0]]))
            fails = method == "s.py:flaky" and points[0][0] < 0.3
            self.solved[method, revision, name, instance, points] = None if fails else length
        if taken:
            self.revisions[method] = [
                revision,
                *(r for r in self.revisions[method] if r != revision),
            ]
        return bool(taken)

    def results(self, method, revision, name, instances):
        keys = {k: (method, revision, name, k, points) for k, points in instances.items()}
        return {k: self.solved[key] for k, key in keys.items() if key in self.solved}

    def row(self, method, name, instances=None):
        """What the table should have, or None; and whether it is of the latest revision."""
        now = {k: self.points[name][k] for k in self.listed[name]}
        everyone = {
            other: [self.results(other, revision, name, now) for revision in self.revisions[other]]
            for other in METHODS
        }
        age, own = next(((k, r) for k, r in enumerate(everyone[method]) if r), (0, {}))
        own = {k: length for k, length in own.items() if instances is None or k in instances}
        if not own:
            return None
        lengths, references = [v for v in own.values() if v], []
        for instance in (k for k, length in own.items() if length):
            tried = {
                m: [r[instance] for r in rs if instance in r and any(r.values())]
                for m, rs in everyone.items()
            }
            best = min(length for found in tried.values() for length in found if length)
            references.append(best if sum(map(bool, tried.values())) > 1 else math.nan)
        gaps = [a / b - 1 for a, b in zip(lengths, references, strict=True)]
        gap = (
            fmean(gaps or [math.nan]) if name else sum(lengths) / (sum(references) or math.nan) - 1
        )
        mean = fmean(lengths or [math.nan])
        return [len(own), len(own) - len(lengths), mean, 100 * gap, age > 0]


def frozen(points):
    return tuple(map(tuple, points.tolist()))


def rows_of(table):
    columns = ["instances", "failed", "objective", "gap_percent"]
    return {
        (row["solver"].partition(" [")[0], row["set"]): [*row[columns], "[older" in row["solver"]]
        for _, row in table.frame().iterrows()
    }


def hold(world, shown, due):
    """A folder goes by its last name alone until the store knows of the other."""
    listed = [folder for folder in FOLDERS if world.listed[folder]]
    due = {(m, "test" if [s] == listed else s): row for (m, s), row in due.items() if row}
    assert shown.keys() == due.keys()
    for key, row in due.items():
        assert shown[key] == pytest.approx(row, nan_ok=True, abs=1e-9), key


def check_views_agree(table):
    frame, rows = table.frame(), routebench.export()
    for cell in frame.itertuples():
        own = rows[(rows["solver"] == cell.solver) & (rows["set"] == cell.set)]
        solved = own.dropna(subset="objective")
        of_means = 100 * (solved["objective"].mean() / solved["reference"].mean(skipna=False) - 1)
        gap = solved["gap_percent"].mean(skipna=False) if cell.set else of_means
        due = [cell.instances, cell.objective, cell.gap_percent]
        assert [len(own), solved["objective"].mean(), gap] == pytest.approx(
            due, nan_ok=True, abs=1e-9
        )
    assert len(rows) == frame["instances"].sum()
    routebench.report("report.html")
    reported = [
        (unescape(label), *re.findall(r'data-value="([^"]*)"', rest)[2:4])
        for label, rest in re.findall(
            r'<td title="(.*?)">.*?</td>(.*?)</tr>', Path("report.html").read_text(), re.S
        )
    ]
    due = frame[["solver", "objective", "gap_percent"]].to_numpy().tolist()
    assert sorted(reported) == sorted(tuple(map(str, row)) for row in due)


@pytest.mark.parametrize("seed", range(6))
def test_every_view_is_what_the_instances_and_routes_give(seed, monkeypatch):
    monkeypatch.setattr(report, "_figures", lambda *_: ())  # They take most of a report's time.
    world = World(random.Random(seed))
    for step in world.rng.choices([world.run, world.edit, world.retrain], [6, 2, 2], k=24):
        if (ran := step()) and ran[1]:
            run, asked = ran
            hold(
                world,
                rows_of(run.table()),
                {(m, s): world.row(m, s, k) for m, (s, k) in asked.items()},
            )
        due = {
            (method, name): world.row(method, name) for method in METHODS for name in world.points
        }
        if not any(due.values()):
            with pytest.raises(InputError, match="no results"):
                routebench.table()
            continue
        hold(world, rows_of(table := routebench.table()), due)
        check_views_agree(table)
