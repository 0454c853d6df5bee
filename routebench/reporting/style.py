"""How a table is to be shown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from routebench.common.errors import InputError, unknown

COLUMNS = "objective", "gap", "time"
TIMES = "total", "each", "both"


@dataclass(frozen=True, kw_only=True)
class Style:
    """How a table is shown. `table` takes these as keywords, and an experiment under `[table]`.

    Args:
        instance_gaps: True for the mean of the instances' own gaps, and False for the ratio of
            means. By default, files and named sets take the first and generated sets the second.
        intervals: Show the gaps' 95% confidence intervals.
        paper: Show the figures of Kool et al. beside ours.
        by: Split each set: `instance`, `n`, or by ranges of sizes as in `n=100,200,500,1000`.
        columns: Which of `objective`, `gap` and `time` to show.
        bold: The best of each `group` of several rows, the `best` of all, `none`, or the best of
            the group with this heading.
        time: The wall clock in `total`, the solver's time for `each` instance, or `both`. By
            default LaTeX has the first, and the other forms both.
        against: A row's name. Rows that differ significantly from it get a dagger.
        specs: Call rows by their SPECs, and not by their names.
        notes: Whether the notes stand under the table.
        caption: In LaTeX, it makes the table a float.
        label: The float's label.
        width: The inches that the LaTeX must fit.
    """

    instance_gaps: bool | None = None
    intervals: bool = False
    paper: bool = False
    by: str | None = None
    columns: Sequence[str] = COLUMNS
    bold: str = "group"
    time: str | None = None
    against: str | None = None
    specs: bool = False
    notes: bool = True
    caption: str | None = None
    label: str | None = None
    width: float = 5.5

    def __post_init__(self) -> None:
        if isinstance(self.columns, str):
            object.__setattr__(self, "columns", self.columns.replace(",", " ").split())
        if strangers := [name for name in self.columns or [""] if name not in COLUMNS]:
            raise unknown("column", strangers[0], COLUMNS)
        if self.time not in (None, *TIMES):
            raise unknown("time", str(self.time), TIMES)
        if self.by and not re.fullmatch(
            r"instance|n(=\d{1,9}(,\d{1,9})*)?", self.by.replace(" ", "")
        ):
            raise InputError(f"by takes instance, n, or sizes as in n=100,200,500, not '{self.by}'")
        if self.label and not re.fullmatch(r"[\w:.\-]+", self.label, re.ASCII):
            raise InputError(f"a label has letters, digits and : . - _ only, not '{self.label}'")
        if not 2 <= self.width <= 100:
            raise InputError(f"the width is from 2 to 100 inches, not {self.width:g}")
