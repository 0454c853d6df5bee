"""From one file to a paper's tables, figures and archive."""

import io
import json
import re
import runpy
import shutil
import subprocess
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

import routebench
from routebench import Experiment, InputError, InstanceSet, Selection
from routebench.reporting.tabulating import holm
from routebench.solver.syntax import joined, solver_and_settings, split_name
from support import ROOT, cli, lacking, rectangle, require, shared

SOLVER = """
import numpy as np

def solve(instance, ckpt="", seed=0, time=None):
    tour = np.arctan2(*(instance.coords - 0.5).T).argsort()
    cut = int(ckpt or 0)
    return np.roll(np.concatenate([tour[:cut][::-1], tour[cut:]]), seed)
"""
EXPERIMENT = """
limit = 6
[[set]]
problem = "tsp"
n = [20, 50]
[[set]]
files = "mine"
[[method]]
name = "Ours"
solver = ["my.py:solve:ckpt=1", "my.py:solve:ckpt=2", "my.py:solve:ckpt=3"]
group = "Learned"
[[method]]
solver = "farthest-insertion"
group = "Classical"
"""
PAPER = r"""\documentclass{article}\usepackage{booktabs}\setlength{\textwidth}{5.5in}
\begin{document}Text.\input{tables}\end{document}"""


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    (folder / "mine").mkdir()
    for name, text in {
        "my.py": SOLVER,
        "e.toml": EXPERIMENT,
        "mine/a.csv": rectangle(3, 4),
    }.items():
        (folder / name).write_text(text)
    Experiment(folder / "e.toml").run(workers=1)
    return folder / "e.toml"


def compiled(name):
    """The page's text. No box may be overfull, and no font a bitmap."""
    if not all(map(shutil.which, ("pdflatex", "pdftotext", "pdffonts"))):
        lacking("pdflatex or poppler is not installed")
    log = subprocess.check_output(["pdflatex", "-halt-on-error", name], text=True, errors="replace")
    assert "Overfull" not in log
    assert "Type 3" not in subprocess.check_output(["pdffonts", f"{name}.pdf"], text=True)
    return subprocess.check_output(["pdftotext", "-layout", f"{name}.pdf", "-"], text=True)


def test_checkpoints_pool_into_mean_and_spread_in_the_order_given(done):
    frame = Experiment(done).table().frame()
    assert list(frame["name"][:2]) == ["Ours", "Farthest insertion"]
    rows = routebench.export(done.parent / "results/runs").query(
        "n == 20 and solver != 'farthest-insertion'"
    )
    means = rows.groupby("solver")[["objective", "reference"]].mean()
    gaps = 100 * (means["objective"] / means["reference"] - 1)
    assert frame.loc[0, ["gap_percent", "gap_spread"]].tolist() == pytest.approx(
        [gaps.mean(), gaps.std()]
    )
    assert frame.loc[0, "solver"] == " | ".join(means.index)
    text = cli("table", done).stdout
    assert (
        text.index("Learned")
        < text.index("Ours")
        < text.index("Classical")
        < text.index("Farthest")
    )


def test_an_experiment_shows_only_its_own_instances_and_seeds(write):
    write("my.py", SOLVER)
    routebench.run(InstanceSet("tsp", 20), "my.py:solve", limit=5, repeats=4, workers=1)
    path = write(
        "e.toml",
        '[set]\nproblem="tsp"\nn=20\nlimit=3\n[method]\nsolver="my.py:solve:seed=1"\nseeds=2',
    )
    (cell,) = Experiment(path).table().cells
    assert (cell.instances, cell.runs) == (3, ("my.py:solve:seed=1", "my.py:solve:seed=2"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("limit", "limt", "unknown key 'limt'; did you mean 'limit'"),
        ("group", "grop", "method 1: unknown key 'grop'; did you mean 'group'"),
        ("problem", "problme", "set 1: unknown key 'problme'; did you mean 'problem'"),
        ("limit = 6", 'limit = "6"', "limit must be a whole number"),
        ("limit = 6", "limit = 0", "above zero"),
        ('files = "mine"', 'files = "mine"\nseed = 1', "takes no `seed`"),
        ('group = "Learned"', 'sets = "TSP21"', "did you mean 'TSP2"),
        ("[[set]]", "[[set]", "not valid TOML"),
        ("limit = 6", 'table = { columns = ["gaps"] }', "did you mean 'gap'"),
    ],
)
def test_a_mistake_is_named(write, old, new, cause):
    with pytest.raises(InputError, match=cause):
        Experiment(write("e.toml", EXPERIMENT.replace(old, new, 1)))


def test_an_archive_is_rechecked_elsewhere_and_names_no_path(done):
    cli("archive", done, "-o", "a.zip")
    with zipfile.ZipFile("a.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert not any(str(done.parent).encode() in content for content in files.values())
    assert b"@inproceedings{kool2019attention" in files["citations.bib"]
    ended = cli("recheck", "a.zip")
    assert (ended.stdout, ended.stderr) == (
        cli("table", done).stdout,
        "52 solutions checked, 0 faults\n",
    )

    def tampered(name, column, change):
        rows, buffer = pq.read_table(io.BytesIO(files[name])), io.BytesIO()
        values = pa.array(change(rows[column].to_pylist()), rows[column].type)
        pq.write_table(rows.set_column(rows.column_names.index(column), column, values), buffer)
        with zipfile.ZipFile("b.zip", "w") as archive:
            for each, content in (files | {name: buffer.getvalue()}).items():
                archive.writestr(each, content)
        return " ".join(routebench.recheck("b.zip").faults)

    for about in json.loads(files["manifest.json"])["sets"]:
        name = about["rows"][0]["seeds"][0]["file"]
        assert "it scores" in tampered(name, "objective", lambda values: [v * 0.99 for v in values])
        assert "never visited" in tampered(name, "visits", lambda rows: [row[1:] for row in rows])
        assert "references are worse" in tampered(
            about["references"], "value", lambda v: [2 * x for x in v]
        )


def test_the_gate_takes_an_experiment(done):
    shutil.copytree(done.parent, "copy", ignore=shutil.ignore_patterns("results"))
    path = Path("copy/e.toml")
    path.write_text(re.sub(r"solver = \[.*", 'solver = "my.py:solve"', path.read_text()))
    assert len(Experiment(path).regress(update=True, workers=1)) == 6
    Path("copy/my.py").write_text(SOLVER.replace(".argsort()", ".argsort().argsort()"))
    verdicts = [outcome.verdict for outcome in Experiment(path).regress(workers=1)]
    assert verdicts == ["WORSE", "same", "WORSE", "same", "same", "same"]


def test_the_variants_stand_side_by_side(write):
    text = '[[set]]\nproblem = "variants"\nn = 10\nlimit = 1\n[[method]]\nsolver = "insertion"\n'
    experiment = Experiment(write("e.toml", text))
    experiment.run(workers=1)
    assert re.search(r"OVRP10 .* OVRPBLTW10\n", experiment.table().text())


def test_a_table_of_both_kinds_of_gap_says_which_is_where(write):
    sets = '[[set]]\nproblem = "cvrp"\nn = 20\n[[set]]\nname = "lehd-cvrp1000"\ntitle = "B"\n'
    text = f'limit = 2\n{sets}[[method]]\nsolver = "savings"\n'
    experiment = Experiment(write("e.toml", text))
    experiment.run(workers=1)
    assert "Gap: on B, the mean of the instances' gaps" in experiment.table().text()


def test_init_writes_a_working_experiment_and_overwrites_nothing():
    cli("init")
    assert "Ours" in cli("run", "experiment.toml", "--limit", 2).stdout
    assert "exists already" in cli("init", status=2).stderr


def test_names_order_and_times_by_size_on_the_command_line(write):
    write("my.py", SOLVER)
    solvers = "Mine (k=1)=my.py:solve:time=0.5n", "farthest-insertion", "NN=nearest-neighbor"
    text = cli(
        "run", "--problem", "tsp", "--n", 20, "--limit", 3, *(f"--solver={s}" for s in solvers)
    ).stdout
    assert text.index("Mine (k=1)") < text.index("Farthest insertion") < text.index("NN ")
    frame = routebench.table().frame().set_index("name")
    assert frame.loc["Mine (k=1)", "solver"] == "my.py:solve:time=0.5n"
    assert set(routebench.export(only=Selection(solvers=["Mine (k=1)"]))["settled"]) == {"time=10"}
    routebench.run(InstanceSet("tsp", 20), "NN=random-insertion", limit=3)
    assert routebench.table().frame().set_index("name").loc["NN", "solver"] == "random-insertion"


@pytest.mark.parametrize("path", ["a/b:c/lr=0.1,bs=64/it's.pt", "a,b=c", "x=1", "end,"])
def test_any_path_can_be_a_value(path):
    settings = [("ckpt", path), ("seed", "1")]
    assert solver_and_settings(joined("'d:e/m.py':solve", settings)) == (
        "'d:e/m.py':solve",
        settings,
    )


def test_a_file_with_odd_characters_is_no_name(write):
    write("lr=0.1/a:b/my.py", SOLVER)
    assert split_name("Ours w/o aug=my.py:solve:k=1") == ("Ours w/o aug", "my.py:solve:k=1")
    finished = routebench.run(InstanceSet("tsp", 5), "'lr=0.1/a:b/my.py':solve", limit=1, workers=1)
    assert list(finished.frame()["status"]) == ["ok"]


def test_a_dagger_is_a_paired_test_with_holms_correction(done):
    assert list(holm(np.array([0.04, 0.011, 0.03, 0.001]))) == [False, True, False, True]
    frame = Experiment(done).table(against="Ours").frame()
    rows = routebench.export(done.parent / "results/runs").query("n == 50")
    theirs, ours = (
        rows[(rows["solver"] == "farthest-insertion") == flag]
        .groupby("instance")["objective"]
        .mean()
        for flag in (True, False)
    )
    assert frame.loc[3, "p_value"] == pytest.approx(stats.ttest_rel(theirs, ours).pvalue)
    assert frame.loc[3, "significant"]


def test_sets_split_by_size_and_instance_and_the_terminal_is_fitted():
    shared("mirror")
    cli("run", "--set", "cvrplib-x", "--n", "100-260", "--solver", "savings", "--solver", "sweep")
    rows = routebench.export().query("solver == 'savings:samples=1'")
    parts = pd.read_csv(io.StringIO(cli("table", "--by", "n=100,200,250", "--csv").stdout))
    gaps = parts[parts["name"] == "Clarke-Wright"].set_index("part")["gap_percent"]
    assert list(gaps.index) == ["n = 100-200", "n = 201-250", "n = 251-260", "all"]
    assert gaps["n = 201-250"] == pytest.approx(rows.query("200 < n <= 250")["gap_percent"].mean())
    text = routebench.table(by="instance").text()
    assert re.search(
        rf"X-n101-k25 +\| +{rows.set_index('instance')['objective']['X-n101-k25']:.0f} ", text
    )
    narrow = routebench.table(by="n").text(width=70)
    assert max(map(len, narrow.splitlines())) <= 70
    assert all(f"n = {n} " in narrow.replace("\n", " ") for n in rows["n"])


def test_capacities_stand_side_by_side():
    sets = [InstanceSet("cvrp", 20, capacity=capacity) for capacity in (20, 100)]
    head = routebench.run(sets, "savings", limit=2).table().text().splitlines()[0]
    assert re.search(r"n = 20, capacity 20 +\| +n = 20, capacity 100", head)


def test_the_example_compiles_at_five_and_a_half_inches(write):
    shared("mirror")
    require("hgs")
    shutil.copytree(
        ROOT / "examples/paper", "paper", ignore=shutil.ignore_patterns("results", "*.safetensors")
    )
    with chdir("paper"):
        runpy.run_path(Path("model.py").absolute())["train"](8)
    path = Path("paper/experiment.toml")
    text = path.read_text().replace("0.002n", "0.0002n").replace("0.001n", "0.0004n")
    path.write_text(
        text.replace("limit = 16", "limit = 2").replace(
            '"CVRPLIB X"\nby', '"CVRPLIB X"\nn = [100, 213, 218, 501]\nby'
        )
    )
    Experiment(path).run()
    cli("table", path, "-o", "tables.tex")
    write("main.tex", PAPER)
    for page in (compiled("main"), compiled("tables")):
        assert re.search(r"CVRP100 +CVRP200 +CVRP500 +CVRP1000", page)
        assert "Table 2: CVRPLIB X" in page
    Experiment(path).report("report.html", figures="figures")
    assert Path("report.html").stat().st_size < 3e6
    for kind in (
        "cvrp-gap-against-n",
        "cvrp200-gap-against-time",
        "cvrplib-x-performance-profile",
        "cvrp100-incumbent-over-time",
    ):
        fonts = subprocess.check_output(["pdffonts", f"figures/{kind}.pdf"], text=True)
        assert re.search(r"TrueType .* yes", fonts) and "Type 3" not in fonts
