"""The commands and programs that the manual shows do run."""

import inspect
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import routebench
from support import ROOT, require

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_what_a_page_shows_runs(page):
    require("am-greedy")
    Path("examples").symlink_to(ROOT / "examples")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, text in blocks(page):
        command = ["bash", "-ec", text] if language == "sh" else [sys.executable, "-c", text]
        ended = subprocess.run(command, env=os.environ | path, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_the_api_reference_is_up_to_date_and_explains_every_parameter():
    maker = runpy.run_path(ROOT / "docs/make_api.py")
    assert maker["page"]() == (ROOT / "docs/api.md").read_text(), "run docs/make_api.py"
    for thing in (getattr(routebench, name) for name in routebench.__all__):
        text, arguments = maker["documented"](thing)
        unexplained = {name for name, meaning in arguments.items() if not meaning}
        if inspect.isfunction(thing) or any(arguments.values()):
            assert all(f"`{name}`" in text for name in unexplained), thing
