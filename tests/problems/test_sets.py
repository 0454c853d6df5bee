import hashlib
import json
import re

import numpy as np
import pytest

from routebench import InputError, InstanceSet
from routebench.problems.layouts import LAYOUTS
from support import ROOT, shared

CHECKSUMS = json.loads((ROOT / "data/test_set_sha256.json").read_text())


def test_the_bundled_checksums_are_those_of_the_authors_generator():
    assert json.loads(shared("expected/test_set_sha256.json").read_text()) == CHECKSUMS


@pytest.mark.parametrize("name", CHECKSUMS)
def test_test_sets_are_the_papers(name):
    problem, prizes, n = re.fullmatch(r"([a-z]+)_?([a-z]*)(\d+)", name).groups()
    for kind in {"cvrp": ("cvrp", "sdvrp"), "pctsp": ("pctsp", "spctsp")}.get(problem, [problem]):
        instances = InstanceSet(kind, int(n), prizes=prizes or "dist").first()
        skipped = int(instances.has_depot)
        arrays = {k: v[:, skipped:] if v.ndim > 1 else v for k, v in instances.arrays().items()}
        arrays |= {"depot": instances.coords[:, 0], "real_prize": arrays.get("sealed_prize")}
        for field, checksum in CHECKSUMS[name].items():
            if (kind, field) != ("pctsp", "real_prize"):
                assert hashlib.sha256(arrays[field].astype("<f8").tobytes()).hexdigest() == checksum


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("problem", ["tsp", "op", "spctsp"])
def test_a_smaller_draw_is_a_prefix(problem, layout):
    chosen = InstanceSet(problem, 7, seed=5, layout=layout)
    many = chosen.first(10_005)
    assert np.array_equal(chosen.first(3).digests(), many.digests()[:3])
    assert len(set(many.digests())) == len(many)
    assert 0 <= many.coords.min() < many.coords.max() <= 1


def test_clustered_customers_lie_closer_together():
    def spacing(layout):
        matrix = InstanceSet("tsp", 100, layout=layout).first(20).distance_matrix()
        return np.sort(matrix)[..., 1].mean()

    assert spacing("clustered") < 0.9 * spacing("mixed") < 0.9 * spacing("uniform")


@pytest.mark.parametrize(
    ("layout", "spacing", "spread"),
    # Means over 2,000 instances of n = 100 from the authors' generators: Omni-VRP's and INViT's.
    [
        ("gaussian-mixture", 0.0392, 0.4400),
        ("gaussian-mixture-7-50", 0.0142, 0.5432),
        ("explosion", 0.0425, 0.4467),
        ("implosion", 0.0459, 0.5071),
    ],
)
def test_layouts_are_distributed_as_their_sources(layout, spacing, spread):
    matrix = InstanceSet("tsp", 100, layout=layout).first(1000).distance_matrix()
    assert np.sort(matrix)[..., 1].mean() == pytest.approx(spacing, rel=0.025)
    assert matrix.mean() == pytest.approx(spread, rel=0.025)


def test_rotation_moves_a_tenth_of_the_customers_as_one_body():
    before, after = (
        InstanceSet("tsp", 400, layout=name).first(1) for name in ("uniform", "rotation")
    )
    with np.errstate(invalid="ignore"):
        ratios = (after.distance_matrix() / before.distance_matrix())[0]
    is_kept = np.isclose(ratios, np.nanmedian(ratios)) | np.eye(400, dtype=bool)
    moved = is_kept.mean(axis=1) < 0.5
    assert 20 < moved.sum() < 60
    assert np.array_equal(is_kept, moved[:, None] == moved)


@pytest.mark.parametrize(
    ("n", "capacity", "length"), [(5, 20, 1), (35, 35, 2.5), (400, 100, 8), (10_000, 500, 40)]
)
def test_limits_at_other_sizes_are_as_documented(n, capacity, length):
    assert InstanceSet("cvrp", n).first(1).capacity[0] == capacity
    assert InstanceSet("op", n).first(1).max_length[0] == pytest.approx(length)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: InstanceSet("tsp", 0), "n must be"),
        (lambda: InstanceSet("tsp", 10**9), "n must be"),
        (lambda: InstanceSet("cvpr", 5), "did you mean 'cvrp'"),
        (lambda: InstanceSet("tsp", 10_000).first(10**6), "pass the limit"),
        (lambda: InstanceSet("cvrp", 20, capacity=3).first(1), "no solution exists"),
    ],
)
def test_impossible_sets_are_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
