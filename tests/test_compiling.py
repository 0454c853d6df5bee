from importlib import import_module
from pathlib import Path

import pytest

from routebench.kernels.compiling import _source_digest


@pytest.mark.parametrize(
    ("module", "edited", "matters"),
    [
        ("neural.compiled.following", "attention.py", True),  # It takes one constant from there.
        ("neural.compiled.norms", "architecture.py", True),
        ("baselines.search.ruin_recreate.anneal", "model.py", True),
        ("neural.compiled.norms", "replay.py", False),
    ],
)
def test_compiled_code_is_kept_under_all_that_it_draws_on(module, edited, matters, monkeypatch):
    name, read = import_module(f"routebench.{module}").__name__, Path.read_bytes
    before = _source_digest(name)
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == edited))
    assert (_source_digest.__wrapped__(name) != before) == matters
