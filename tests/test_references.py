import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import routebench
from routebench import InputError, InstanceSet
from routebench.datasets.dataset import Source
from routebench.references.maintenance import SOURCES
from routebench.references.store import ReferenceStore
from support import cli, expected


@pytest.fixture
def references(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTEBENCH_REFERENCES", str(tmp_path / "references"))
    (tmp_path / "references").mkdir()
    return tmp_path / "references"


def merged(problem, solver, limit, results="store"):
    routebench.run(InstanceSet(problem, 20), solver, limit=limit, results=results, workers=1)
    (report,) = routebench.merge_references(results)
    return report


def test_every_shipped_route_scores_its_value():
    reports = routebench.check_references()
    assert reports
    assert not any(report.faults for report in reports)


@pytest.mark.parametrize("source", SOURCES[:3], ids=str)
def test_the_shipped_optima_are_concordes(source):
    theirs = expected("strong_solvers").query("solver == 'concorde' and n == @source.n")
    ours = ReferenceStore.default().values(source).to_pandas()[: len(theirs)]
    assert ours["optimal"].all()
    assert ours["objective"].to_numpy() == pytest.approx(theirs["objective"].to_numpy(), abs=1e-5)


def test_the_variants_references_are_no_worse_than_the_published_and_quote_no_infeasible_one():
    for (variant, n), theirs in expected("variant_pyvrp").groupby(["variant", "n"]):
        is_named = variant == "cvrp"
        source = (
            Source(variant, f"routefinder-cvrp{n}") if is_named else Source(variant, "", n, 1234)
        )
        ours, routes = (
            ReferenceStore.default().values(source),
            ReferenceStore.default().routes(source),
        )
        change = ours["objective"].to_numpy() - theirs["objective"]
        assert (change[theirs["excess"].isna()] < 1e-6).all()
        assert not routes["visits"].filter(theirs["excess"].notna().to_numpy()).null_count


def test_gaps_on_a_subset_use_the_shipped_references_and_on_other_sets_do_not():
    sets = InstanceSet("tsp", 20), InstanceSet("tsp", 20, seed=5)
    table = routebench.run(sets, "farthest-insertion", limit=200).table()
    gaps = table.frame().set_index("seed")
    optimum = (
        expected("strong_solvers").query("solver == 'concorde' and n == 20")["objective"].mean()
    )
    due = 100 * (gaps.loc[1234, "objective"] / optimum - 1)
    assert gaps["gap_percent"].dropna().to_dict() == {1234: pytest.approx(due, abs=1e-4)}
    assert f"optimal (references v{ReferenceStore.default().version})" in table.text()


def test_a_run_that_beats_a_reference_says_so_and_is_merged(references):
    assert merged("tsp", "nearest-neighbor", 30).known == 30
    beating = routebench.run(InstanceSet("tsp", 20), "farthest-insertion", limit=20).table()
    (cell,) = beating.cells
    assert cell.figures.gap_percent < -5
    assert (
        f"beats the reference on {cell.beaten} of TSP n=20; `routebench references"
        in beating.text()
    )
    assert f"{cell.beaten} improved" in cli("references", "--merge").stdout
    assert "0 improved" in cli("references", "--merge").stdout
    assert ReferenceStore(references).version == 2
    assert routebench.table().cells[0].beaten == 0


def test_hidden_prizes_keep_one_whole_policy(references):
    first = merged("spctsp", "reopt:execute=all,iterations=50", 40)
    second = merged("spctsp", "reopt:iterations=500", 40)
    means = routebench.table("store").frame()["objective"]
    assert second.mean == pytest.approx(means.min()) != first.mean
    assert merged("spctsp", "reopt:iterations=2000", 10).improved == 0


def test_a_false_value_is_found(references):
    merged("sdvrp", "ruin-recreate:iterations=100", 5)
    assert "0 faulty" in cli("references").stdout
    rows = pq.read_table(references / "sdvrp20.parquet")
    lowered = pa.array(rows["objective"].to_numpy() - 1e-6)
    pq.write_table(rows.set_column(1, "objective", lowered), references / "sdvrp20.parquet")
    assert "instance 3: it scores" in cli("references", status=1).stdout
    shutil.rmtree(references / "routes")
    with pytest.raises(InputError, match="come with the repository"):
        routebench.check_references()


def test_a_mistyped_folder_of_references_is_refused(references):
    references.rmdir()
    assert "which is not a folder" in cli("references", status=2).stderr
