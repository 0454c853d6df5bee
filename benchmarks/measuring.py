"""What the benchmarks share: a timed run in a fresh store, and figures held against targets."""

import operator
import sys
from tempfile import TemporaryDirectory

import routebench
from routebench.running.machine import hardware

_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_missed = []


def measured(instances, solver, limit=None, workers=1, **options):
    """A row for each instance. All must have a checked solution."""
    with TemporaryDirectory() as store:
        run = routebench.run(
            instances, solver, limit=limit, workers=workers, results=store, **options
        )
        frame = run.frame()
    if frame.empty or not frame["status"].isin(["ok", "optimal"]).all():
        sys.exit(f"{solver} was skipped, or failed on an instance")
    return frame


def show(what, value):
    print(f"{what:72} {value:10.5g}", flush=True)


def hold(what, value, relation, target):
    met = _RELATIONS[relation](value, target)
    print(f"{what:72} {value:10.5g} {relation:2} {target:<9.5g} {'met' if met else 'MISSED'}")
    sys.stdout.flush()
    if not met:
        _missed.append(what)


def conclude():
    print(f"On {hardware()}. Targets missed: {len(_missed)}")
    sys.exit(bool(_missed))
