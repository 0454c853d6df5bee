"""Looking after the references that ship with routebench."""

from pathlib import Path

from routebench.common.defaults import RESULTS
from routebench.references import maintenance
from routebench.references.maintenance import SetReport
from routebench.references.store import ReferenceStore
from routebench.store import Store


def check_references() -> list[SetReport]:
    """Check every reference's routes against its instance and its stated objective."""
    return list(maintenance.check(ReferenceStore.default()))


def merge_references(results: str | Path = RESULTS) -> list[SetReport]:
    """Replace the references that the store `results` beats, and raise their version."""
    return list(maintenance.merge(ReferenceStore.default(), Store(results).existing()))
