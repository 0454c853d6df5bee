"""The table as booktabs LaTeX, in a file that compiles alone and can be `\\input` as well."""

from collections.abc import Sequence

from routebench.reporting.layout import Entry, Grid

# Inside a document \@nodocument is \relax, and only the tables are read. Outside of one, the
# page is cut to fit them.
_OPENING = r"""% Compile this file alone, or \input it in a document that loads booktabs.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\routebenchend{}
\else
  \documentclass{article}
  \usepackage{booktabs}
  \def\routebenchend{\egroup
    \pdfpagewidth=\dimexpr\wd0+20pt\relax \pdfpageheight=\dimexpr\ht0+\dp0+20pt\relax
    \hoffset=\dimexpr10pt-1in\relax \voffset=\hoffset \shipout\box0 \end{document}}
  \def\routebenchstart{\begin{document}\setbox0=\hbox\bgroup}
  \expandafter\routebenchstart
\fi
\begin{tabular}{@{}l@{}}"""
_CLOSING = "\\end{tabular}\n\\routebenchend\n"

_SPECIAL = {c: rf"\{c}" for c in "&%$#_{}"} | {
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
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "µ": r"$\mu$",
}
_ACCENTED = set(map(chr, range(0xC0, 0x100))) - set("ÐÞðþ")


def as_latex(grids: Sequence[Grid]) -> str:
    return "\n".join([_OPENING, "\\\\ \\\\\n".join(map(_tabular, grids)), _CLOSING])


def escaped(text: str) -> str:
    """pdflatex's fonts lack most of Unicode, so other characters are shown by their numbers."""
    return "".join(
        _SPECIAL.get(c, c if " " <= c <= "~" or c in _ACCENTED else f"(U+{ord(c):04X})")
        for c in text
    ).replace("--", "-{}-")


def _tabular(grid: Grid) -> str:
    span, count = len(grid.headings), len(grid.columns)
    width = 2 + span * count
    titles = (rf"\multicolumn{{{span}}}{{c}}{{{escaped(title)}}}" for title in grid.columns)
    lines = [
        rf"\begin{{tabular}}{{ll{'r' * span * count}}}",
        r"\toprule",
        _row("", "", *titles),
        " ".join(rf"\cmidrule(lr){{{k}-{k + span - 1}}}" for k in range(3, width, span)),
        _row("", "Method", *grid.headings * count),
    ]
    for section in grid.sections:
        title = escaped(section.title)
        for place, group in enumerate(section.groups):
            lines.append(rf"\cmidrule{{2-{width}}}" if place else r"\midrule")
            for row in group:
                lines.append(_row(title, *map(_entry, row)))
                title = ""
    notes = r"\par ".join(map(escaped, grid.notes))
    lines += [r"\bottomrule", r"\end{tabular} \\"]
    return "\n".join(
        [*lines, rf"\parbox[t]{{{min(9 + 4 * count, 21)}cm}}{{\footnotesize {notes}}}"]
    )


def _row(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _entry(entry: Entry) -> str:
    return rf"\textbf{{{escaped(entry.text)}}}" if entry.bold else escaped(entry.text)
