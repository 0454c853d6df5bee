"""Listings and snapshots as Parquet files, like the results beside them."""

import json
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from routebench.datasets.listing import ListedFile, Listing
from routebench.store.revisions import Snapshot
from routebench.store.schema import Header, vars_of

_BY_INSTANCE = "digests", "known"


def listing_as_table(listing: Listing) -> tuple[pa.Table, str]:
    """Its instances' rows, and the rest as JSON."""
    rows = {
        name: np.concatenate([getattr(f, name) for f in listing.files]) for name in _BY_INSTANCE
    }
    files = [[f.name, f.stamp, f.n, f.given, len(f.digests)] for f in listing.files]
    return pa.table(rows), json.dumps(vars_of(listing) | {"files": files})


def same_files(one: Listing, other: Listing) -> bool:
    def contents(listing: Listing) -> list[tuple[Any, ...]]:
        return [
            (f.name, f.stamp, f.given, f.digests.tobytes(), f.known.tobytes())
            for f in listing.files
        ]

    return contents(one) == contents(other)


def listing_from(rows: pa.Table, text: bytes) -> Listing:
    about: dict[str, Any] = json.loads(text)
    digests, known = (rows[name].to_numpy() for name in _BY_INSTANCE)
    spans = pairwise(accumulate((file[-1] for file in about["files"]), initial=0))
    files = [
        ListedFile(name, stamp, n, digests[start:end], known[start:end], given)
        for (name, stamp, n, given, _), (start, end) in zip(about["files"], spans, strict=True)
    ]
    return replace(Listing(**about), files=files)


def snapshot_as_json(snapshot: Snapshot) -> str:
    return json.dumps([snapshot.header.to_json(), snapshot.facts], default=sorted)


def snapshot_from(text: bytes, time: float, path: Path) -> Snapshot:
    header, facts = json.loads(text)
    return Snapshot(Header.from_json(header), {k: set(v) for k, v in facts.items()}, time, path)
