"""The report, the comparison and the paper's figures, on one small store."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import routebench
from routebench import InputError, InstanceSet, Selection
from routebench.reporting.plots import pareto_front, primal_integral, primal_integrals
from support import cli, lacking

NAMES = "a_b & <i>50%", "=1+1", "$x^$</script>"
# Clicks on the objective's heading twice, and then writes what the page shows into its title.
PROBE = """<script>onload = () => {
  const names = () => [...document.querySelectorAll("tbody tr")].map(r => r.cells[0].textContent);
  const orders = [1, 2].map(() => (document.querySelectorAll("th")[3].click(), names()));
  const widths = [...document.images].map(image => image.naturalWidth);
  const fetched = performance.getEntriesByType("resource").length;
  document.title = JSON.stringify({orders, widths, fetched, italics: document.querySelector("i")});
}</script>"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder, tours = tmp_path_factory.mktemp("report"), InstanceSet("tsp", 20)
    solvers = "nearest-neighbor", "farthest-insertion", "ruin-recreate:iterations=64/500"
    routebench.run(tours, solvers, limit=100, results=folder / "runs", workers=1)
    for shift, name in enumerate(NAMES):
        (folder / "in.json").write_text(
            json.dumps([[*range(shift + 1, 20), *range(shift + 1)[::-1]]] * 3)
        )
        routebench.import_routes(folder / "in.json", tours, name, results=folder / "runs")
    return folder / "runs"


def test_the_report_works_in_a_browser_with_no_network(store):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        lacking("Chromium is not installed")
    cli("report", "--results", store, "--figures", "figures")
    Path("probe.html").write_text(Path("report.html").read_text() + PROBE)
    offline = "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"
    options = "--headless", "--no-sandbox", "--user-data-dir=profile", "--dump-dom", *offline
    command = [browser, *options, Path("probe.html").absolute().as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=100).stdout
    seen = json.loads(unescape(re.search("<title>(.*)</title>", page)[1]))
    means = routebench.table(store).frame().set_index("name")["objective"]
    rising, falling = (means[order] for order in seen["orders"])
    assert rising.is_monotonic_increasing and falling.is_monotonic_decreasing
    assert set(rising.index) == set(means.index) > set(NAMES)
    assert len(seen["widths"]) == 6 and all(seen["widths"])
    assert (seen["fetched"], seen["italics"]) == (0, None)
    assert Path("figures/tsp-20-gap-against-time.pdf").read_bytes().startswith(b"%PDF")
    assert len(list(Path("figures").glob("*.png"))) == 6


def test_the_primal_integral_and_the_front(store):
    trace = np.array([[1.0, 200.0], [3.0, 125.0]])
    assert primal_integral(trace, 100.0, 8.0) == pytest.approx(1 + 2 * 0.5 + 5 * 0.2)
    cell = routebench.table(store).cells[0]
    points = (1, 9), (2, 9), (3, 4), (4, 5), (5, 0)
    figures = (cell.figures._replace(seconds_per_instance=t, gap_percent=g) for t, g in points)
    front = pareto_front([replace(cell, figures=f) for f in figures])
    assert [cell.figures.seconds_per_instance for cell in front] == [1, 3, 5]


def test_the_primal_integral_counts_every_seed_and_every_failure(store):
    cell = replace(routebench.table(store).cells[0], solver="s", runs=("s", "s:seed=1"), failed=1)
    traces = [[[1.0, 5.0]], [[4.0, 5.0]], None]
    rows = pd.DataFrame({"solver": ["s", "s:seed=1", "s"], "trace": traces})
    rows = rows.assign(reference=5.0, gap_percent=[0, 0, np.nan], seconds=10.0)
    assert primal_integrals(rows, [cell]) == {"s": (1 + 4 + 10) / 3}


def test_compare_is_the_paired_test(store):
    rows = routebench.export(store).pivot(index="instance", columns="solver", values="objective")
    a, b = rows["farthest-insertion"], rows["nearest-neighbor"]
    (found,) = routebench.compare("farthest-insertion", "nearest-neighbor", store)
    test = stats.ttest_rel(a, b)
    assert (found.wins, found.losses) == ((a < b - 1e-9).sum(), (a > b + 1e-9).sum())
    assert found.t_test == pytest.approx(test.pvalue, rel=1e-6, abs=0)
    assert found.difference + found.margin95 == pytest.approx(test.confidence_interval().high)
    assert "ties 3," in cli("compare", NAMES[1], NAMES[1], "--results", store).stdout
    with pytest.raises(InputError, match="could be any of"):
        routebench.compare("ruin-recreate", "nearest-neighbor", store)


def test_the_interval_of_a_gap_agrees_with_the_bootstrap(store):
    only = Selection(solvers=["nearest-neighbor"])
    rows = routebench.export(store, only)[["objective", "reference"]].to_numpy()
    means = rows[np.random.RandomState(0).randint(100, size=(4000, 100))].mean(axis=1)
    margin = routebench.table(store, only).frame()["gap_ci95"].item()
    assert margin == pytest.approx(196 * (means[:, 0] / means[:, 1]).std(), rel=0.06)
    assert re.search(
        r"% \[1\d\.\d\d, \d\d\.\d\d\]", cli("table", "--intervals", "--results", store).stdout
    )


def test_later_papers_gaps_are_quoted_too():
    text = (
        routebench.run(InstanceSet("tsp", 100), "nearest-neighbor", limit=2)
        .table(paper=True)
        .text()
    )
    assert re.search(r"LEHD \(greedy\), quoted +\| +0\.58% q", text)


def test_the_papers_figures_stand_beside_ours_and_quoted_rows_are_marked(store):
    lines = cli("table", "--paper", "--results", store).stdout.splitlines()
    ours, quoted = (next(t for t in lines if t.startswith(w)) for w in ("Farthest", "Vinyals"))
    assert re.search(r" 3\.93 +~[-+]0\.0[012]$", ours)
    assert re.fullmatch(r"Vinyals et al. \(gr.\), quoted +\| +3\.88 q", quoted)
    assert not routebench.table(store, paper=True).frame()["solver"].str.contains("Vinyals").any()
