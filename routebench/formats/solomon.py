"""Solomon's format for time windows, which Gehring and Homberger's instances have too."""

import re

import numpy as np

from routebench.common.errors import InputError
from routebench.formats.loaded import Loaded, ReadOptions, build, delivery_problem
from routebench.formats.sections import to_numbers
from routebench.formats.tsplib_distances import DIMACS_CONVENTION
from routebench.problems import Instances, Metric

HEADINGS = re.compile(r"^[^\S\n]*cust\W*no\b.*\bready\W*time.*$", re.I | re.M)
_COLUMNS = 7


def read_solomon(text: str, options: ReadOptions) -> Loaded[Instances]:
    """The format does not say how distances are rounded."""
    top, body = HEADINGS.split(text, maxsplit=1)
    fleet = re.findall(r"[-+]?\d[\d.,]*", re.split(r"(?im)^\s*vehicle", top)[-1])
    if len(fleet) != 2 or "vehicle" not in top.lower():
        raise InputError("under VEHICLE there must be the NUMBER of vehicles and their CAPACITY")
    lines = [words for line in body.splitlines() if (words := line.split()) and line[0] != "#"]
    if odd := [" ".join(words) for words in lines if len(words) != _COLUMNS]:
        raise InputError(f"'{odd[0][:60]}' should be a customer's {_COLUMNS} numbers")
    table = to_numbers([word for words in lines for word in words], "a customer's line")
    table = table.reshape(1, -1, _COLUMNS)
    ids = [int(number) for number in table[0, :, 0]]
    if len(set(ids)) < len(ids):
        raise InputError("a customer's number is repeated")
    vehicles, capacity = to_numbers(fleet, "VEHICLE")
    data = {
        "coords": table[..., 1:3],
        "demand": table[..., 3],
        "time_windows": table[..., 4:6],
        "service_duration": table[..., 6],
        "vehicles": np.array([vehicles]),
        "capacity": np.array([capacity]),
    }
    is_cut = options.distances == "dimacs"
    metric = Metric.DIMACS if is_cut else Metric.EXACT
    instances = build(delivery_problem(data, options), data, options, ids, metric=metric)
    convention = f"Euclidean, {DIMACS_CONVENTION if is_cut else 'not rounded'}"
    return Loaded(instances, ids, ids, range(len(ids)), convention)
