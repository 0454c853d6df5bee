"""Compare learned and classical solvers for routing problems."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.6.0"

if TYPE_CHECKING:
    from routebench.api.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """Import the API on first use, so that the command line and the workers start quickly."""
        if name.startswith("_") and name != "__all__":
            raise AttributeError(name)
        return getattr(import_module("routebench.api.public"), name)
