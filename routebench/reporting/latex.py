"""The table as booktabs LaTeX that fits its width. It compiles alone and can be `\\input` too."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from routebench.reporting.grid import Entry, Grid
from routebench.reporting.style import Style

# Inside a document \@nodocument is \relax, and only the tables are read. Outside of one, the
# page is cut to fit them.
_OPENING = r"""% Compile this file alone, or \input it in a document that loads booktabs.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\routebenchend{}
\else
  \documentclass{article}
  \usepackage{booktabs}
  \setlength{\textwidth}{WIDTHin}
  \renewenvironment{table}[1][]{\expandafter\def\csname @captype\endcsname{table}}{\par}
  \def\routebenchend{\par\egroup
    \pdfpagewidth=\dimexpr\wd0+20pt\relax \pdfpageheight=\dimexpr\ht0+\dp0+20pt\relax
    \hoffset=\dimexpr10pt-1in\relax \voffset=\hoffset \shipout\box0 \end{document}}
  \def\routebenchstart{\begin{document}\setbox0=\vbox\bgroup}
  \expandafter\routebenchstart
\fi"""

# The text fonts lack some of these, and would take them from a bitmap font.
_SPECIAL = {c: rf"\{c}" for c in "&%#_{}"} | {
    "$": r"{\char36}",
    "\\": r"\textbackslash{}",
    "~": r"$\sim$",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\`{}",
    "±": r"$\pm$",
    "µ": r"$\mu$",
    "×": r"$\times$",
    "†": r"$^\dagger$",
    "\u2013": "{-}{-}",
}
_ACCENTED = set(map(chr, range(0xC0, 0x100))) - set("ÐÞðþ×÷")

_POINTS_AN_INCH = 72.27
# Font sizes, each with the width of a digit in Computer Modern, which is wider than Times.
_DIGIT_WIDTHS = {9: 4.63, 8: 4.25, 7: 3.99}
# In digits. Any other character counts as 1.15.
_WIDTHS = {
    " .,:;!|'ijlI[]f": 0.62,
    "()rst-†/": 0.8,
    "0123456789acegoz*": 1,
    "ABCDEFGHKLNOPQRSTUVXYZw+=<>~±&#_": 1.57,
    "%mMW@": 1.85,
}
_MARKS = "†*"
_NARROWEST_NAME, _WIDEST_NAME = 65, 170
_LEAST_SEPARATION, _MOST_SEPARATION = 2.2, 5.0
_LINES_A_PAGE = 52


class _Fit(NamedTuple):
    size: int
    # In points: the names' column, and the space on each side of a column.
    names: float
    separation: float
    width: float


def as_latex(tables: Sequence[tuple[Sequence[Grid], Style]]) -> str:
    opening = _OPENING.replace("WIDTH", f"{max(style.width for _, style in tables):g}")
    parts = (part for grids, style in tables for part in _floats(grids, style))
    return "\n".join([opening, *parts, "\\routebenchend", ""])


def escaped(text: str) -> str:
    """pdflatex's fonts lack most of Unicode, so other characters are shown by their numbers."""
    return (
        "".join(
            _SPECIAL.get(c, c if " " <= c <= "~" or c in _ACCENTED else f"(U+{ord(c):04X})")
            for c in text
        )
        .replace("--", "-{}-")
        .replace("{-}{-}", "--")
    )


def _floats(grids: Sequence[Grid], style: Style) -> Iterator[str]:
    room = style.width * _POINTS_AN_INCH
    panels = (p for grid in grids for p in grid.panels(lambda part: _fit(part, room).width <= room))
    pages: list[list[str]] = [[]]
    for piece in (piece for panel in panels for piece in _tabulars(panel, room)):
        if pages[-1] and sum(text.count("\\\\") for text in [*pages[-1], piece]) > _LINES_A_PAGE:
            pages.append([])
        pages[-1].append(piece)
    for number, page in enumerate(pages):
        body = "\n\\par\\medskip\n".join(page)
        if style.caption is None and style.label is None:
            yield f"{body}\n\\par\\medskip"
            continue
        caption = escaped(style.caption or "") + (" (continued)" if number else "")
        label = rf"\label{{{style.label}}}" if style.label and not number else ""
        head = rf"\begin{{table}}[tbp]\centering\caption{{{caption}}}{label}\smallskip"
        yield "\n".join([head, body, r"\end{table}"])


def _compact(entry: Entry, heading: str) -> Entry:
    """The percent signs stand in the headings, and units follow their numbers closely."""
    if heading in ("Gap", "Opt."):
        return entry._replace(
            text=entry.text.replace("%", ""), remark=entry.remark.replace("± ", "±")
        )
    if heading == "Time":
        text = entry.text.replace(" min", "m").replace(" ", "")
        rest = entry.remark.replace("overran", "").strip()
        return Entry(text if rest == entry.remark else f"{text}*", remark=rest)
    return entry


def _figures(grid: Grid, row: Sequence[Entry]) -> list[Entry]:
    return list(map(_compact, row[1:], grid.headings * len(grid.columns)))


def _measure(text: str, size: int) -> float:
    digits = sum(
        next((w for chars, w in _WIDTHS.items() if c in chars), 1.15 if c <= "ÿ" else 10)
        for c in text
    )
    return digits * _DIGIT_WIDTHS[size]


def _fit(grid: Grid, room: float) -> _Fit:
    """The largest font in which no name wraps, or else the smallest."""
    span, rows = len(grid.headings), [_figures(grid, row) for row in grid.rows()]
    head = [Entry(text) for text in grid.headings * len(grid.columns)]
    for size in _DIGIT_WIDTHS:
        widths = [
            max(
                max(_measure(e.text.rstrip(_MARKS), size), _measure(e.remark, size)) for e in column
            )
            for column in zip(head, *rows, strict=True)
        ]
        figures = sum(
            max(
                sum(widths[k * span : (k + 1) * span]),
                _measure(title, size) - 2 * _LEAST_SEPARATION * (span - 1),
            )
            for k, title in enumerate(grid.columns)
        )
        longest = max(
            _measure(text, size) for text in (grid.corner, *(r[0].text for r in grid.rows()))
        )
        left = room - figures - 2 * _LEAST_SEPARATION * len(widths)
        if min(longest, _WIDEST_NAME) <= left:
            break
    names = min(longest, max(left, _NARROWEST_NAME))
    separation = min(
        max((room - figures - names) / (2 * len(widths)), _LEAST_SEPARATION), _MOST_SEPARATION
    )
    return _Fit(size, names, separation, names + figures + 2 * separation * len(widths) - 1e-6)


def _tabulars(grid: Grid, room: float) -> Iterator[str]:
    """One for each page's worth of lines."""
    fit = _fit(grid, room)
    blocks, page = list(_body(grid, fit)), list[str]()
    for number, lines in enumerate(blocks, 1):
        page += lines if page or lines[0] == r"\midrule" else [r"\midrule", *lines]
        if number == len(blocks) or len(page) > _LINES_A_PAGE - 10:
            closing = [r"\bottomrule", r"\end{tabular}\par}"]
            if number == len(blocks) and grid.notes:
                overran = any("overran" in e.remark for row in grid.rows() for e in row)
                text = " ".join([*grid.notes, *(["* overran its time."] if overran else [])])
                notes = _font(7) + _paragraph(text, r"\linewidth")
                closing.append(rf"\smallskip\noindent{{{notes}}}")
            yield "\n".join([*_head(grid, fit), *page, *closing])
            page = []


def _head(grid: Grid, fit: _Fit) -> list[str]:
    span, count = len(grid.headings), len(grid.columns)
    only = grid.sections[0].title if len(grid.sections) == 1 else ""
    titles, rules = [], []
    for k, title in enumerate(grid.columns, 1):
        kind, trim = ("c@{}", "l") if k == count else ("c", "lr")
        titles.append(rf"\multicolumn{{{span}}}{{{kind}}}{{{escaped(title)}}}")
        rules.append(rf"\cmidrule({trim}){{{2 + (k - 1) * span}-{1 + k * span}}}")
    units = ["(\\%)" if heading in ("Gap", "Opt.") else "" for heading in grid.headings]
    return [
        rf"{{{_font(fit.size)}\setlength{{\tabcolsep}}{{{fit.separation - 0.005:.2f}pt}}%",
        rf"\noindent\begin{{tabular}}{{@{{}}l{'r' * span * count}@{{}}}}",
        r"\toprule",
        _line(_name(only, fit), *titles),
        " ".join(rules),
        _line(grid.corner, *grid.headings * count),
        *([_line("", *units * count)] if any(units) else []),
    ]


def _body(grid: Grid, fit: _Fit) -> Iterator[list[str]]:
    """Each row's lines, with any rule and headings above it."""
    width = 1 + len(grid.headings) * len(grid.columns)
    for section in grid.sections:
        for place, group in enumerate(section.groups):
            title = section.title if len(grid.sections) > 1 and not place else ""
            above = [r"\midrule"]
            for text, font in ((title, r"\bfseries"), (group.heading, r"\itshape")):
                box = _paragraph(text, f"{max(fit.width * 0.8, fit.names):.1f}pt")
                across = rf"\multicolumn{{{width}}}{{@{{}}l@{{}}}}{{{font}\rlap{{{box}}}}}"
                above += [_line(across)] if text else []
            for row in group.rows:
                figures = _figures(grid, row)
                lines = [*above, _line(_name(row[0].text, fit), *map(_figure, figures))]
                if any(entry.remark for entry in figures):
                    lines.append(_line("", *(escaped(entry.remark) for entry in figures)))
                yield lines
                above = []


def _figure(entry: Entry) -> str:
    """Its bold type is no wider than the regular, and a mark stands in the space after it."""
    number = entry.text.rstrip(_MARKS)
    text = re.sub(r"^-(?=\d)", "$-$", escaped(number))
    text = rf"{{\fontseries{{b}}\selectfont {text}}}" if entry.bold else text
    mark = entry.text.removeprefix(number)
    return rf"{text}\rlap{{{escaped(mark)}}}" if mark else text


def _name(text: str, fit: _Fit) -> str:
    fits = _measure(text, fit.size) <= fit.names
    return escaped(text) if fits else _paragraph(text, f"{fit.names:.1f}pt")


def _paragraph(text: str, width: str) -> str:
    """A SPEC or a path has no spaces, so it may break elsewhere."""
    breaks = r"([:/=]|,(?!\d{3})|\\_|(?<![\\\w])\w{16})(?=\w)"
    words = re.sub(breaks, r"\1\\allowbreak{}", escaped(text))
    return rf"\parbox[t]{{{width}}}{{\raggedright {words}\strut}}"


def _font(size: int) -> str:
    return rf"\fontsize{{{size}}}{{{size + 1.5}}}\selectfont"


def _line(*cells: str) -> str:
    return " & ".join(cells) + r" \\"
