"""Where routebench keeps what it downloads, builds and compiles."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("ROUTEBENCH_CACHE") or user_cache_path("routebench")).absolute()
