import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from hypothesis import HealthCheck, settings

from routebench.common import downloads
from support import SHARED

# No test downloads weights: without this folder, the solvers that need them are skipped.
os.environ.setdefault("ROUTEBENCH_AM_WEIGHTS", str(SHARED / "am-weights"))
if (SHARED / "mirror").is_dir():
    os.environ.setdefault("ROUTEBENCH_MIRROR", str(SHARED / "mirror"))
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # Tests share their cores.

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# The slow files go first, so that none is left to run alone at the end.
_SLOW = "conformance", "layouts", "gradients", "decoders", "docs", "experiments", "training_runs"


def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(_SLOW)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Tables would be fitted to it. pytest's readline sets it behind `os.environ`'s back.
    os.environ.pop("COLUMNS", None)
    os.unsetenv("COLUMNS")


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def github(tmp_path, monkeypatch):
    """A local server in GitHub's place, of whatever is put in the folder. The cache is empty."""
    (folder := tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        Thread(target=http.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(downloads, "HOST", f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("ROUTEBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("ROUTEBENCH_MIRROR", raising=False)
        yield folder
        http.shutdown()
