"""A table as LaTeX."""

import re
from textwrap import wrap

from slatelab.report.blocks import Table

_TITLE_WIDTH = 16  # letters in a line of a column's title
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def to_latex(table: Table) -> str:
    """A `tabular` for the booktabs package. One that floats is in a `table`, and needs adjustbox too."""
    cells = [list(map(_as_latex, row)) for row in [table.header, *table.rows]]
    for column, title in enumerate(table.header if table.floats else ()):
        if len(lines := wrap(title, _TITLE_WIDTH, break_long_words=False)) > 1:
            cells[0][column] = r"\shortstack[r]{" + r" \\ ".join(map(_as_latex, lines)) + "}"
    for row, column in table.bold:
        cells[row + 1][column] = rf"{{\bfseries\boldmath {cells[row + 1][column]}}}"
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    lines.append(r"\end{tabular}")
    if table.floats:
        caption, fit = rf"\caption{{{_as_latex(table.caption)}}}", r"\begin{adjustbox}{max width=\linewidth}"
        lines = [
            r"\begin{table}",
            r"\centering",
            caption + r"\smallskip",
            fit,
            *lines,
            r"\end{adjustbox}",
            r"\end{table}",
        ]
    return "\n".join([*[f"% {_as_latex(table.setting)}"] * bool(table.setting), *lines, ""])


def _as_latex(text: str) -> str:
    return _MINUS.sub("$-$", " ".join(text.split()).translate(_LATEX))
