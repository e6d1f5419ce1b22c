"""Writes a result into its folder, and exports a document's tables and figures."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd

from slatelab.engine.sources import digest
from slatelab.logs.spreadsheet import write_csv
from slatelab.report.blocks import Document, Plot, Table
from slatelab.report.html import to_html
from slatelab.report.style import render
from slatelab.study.analysis.summary import FORMAT
from slatelab.study.execution.store import Store

_MINUS = re.compile(r"(?<![^ (])-(?=\d)")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def write_result(
    folder: Path, summary: dict[str, Any], tables: Mapping[str, pd.DataFrame], document: Document
) -> None:
    """Files appear whole or not at all, and any other result moves to `earlier/` first."""
    with TemporaryDirectory(dir=folder, prefix=".writing-") as temporary:
        draft = Path(temporary)
        (draft / "report.html").write_text(to_html(document), encoding="utf-8")
        with duckdb.connect() as database:
            for name, frame in tables.items():
                database.register("rows", frame)
                options = f"format parquet, kv_metadata {{slatelab_format: '{FORMAT}'}}"
                try:
                    database.execute(f"copy rows to ? ({options})", [str(draft / f"{name}.parquet")])
                except duckdb.IOException as error:
                    raise OSError(str(error)) from error
        names = sorted(file.name for file in draft.iterdir())
        (draft / "result.json").write_text(json.dumps(summary | {"files": names}, indent=1), encoding="utf-8")
        with Store(folder).locked():
            _set_aside(folder, summary)
            for name in [*names, "result.json"]:
                (draft / name).replace(folder / name)


def _set_aside(folder: Path, summary: dict[str, Any]) -> None:
    """An edited plug-in or log leaves the hash as it was, so the results are compared too."""
    try:
        earlier = json.loads((folder / "result.json").read_text(encoding="utf-8"))
        study, files = Path(f"{earlier['study']}-{digest(earlier)[:8]}").name, earlier.pop("files")
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return
    if earlier != summary:
        aside = folder / "earlier" / study
        aside.mkdir(parents=True, exist_ok=True)
        for file in (folder / Path(name).name for name in [*files, "result.json", "export"]):
            if file.exists():
                shutil.rmtree(aside / file.name, ignore_errors=True)
                shutil.move(file, aside / file.name)


def export(folder: Path, document: Document, tables: Mapping[str, pd.DataFrame]) -> None:
    """The report's tables as CSV and LaTeX, its figures as SVG and PDF, and the tidy tables as CSV."""
    (folder / "tidy").mkdir(parents=True, exist_ok=True)
    for name, frame in tables.items():
        write_csv(frame, folder / "tidy" / f"{name}.csv")
    for name, table in document.named(Table):
        write_csv(pd.DataFrame(table.rows, columns=table.header), folder / f"{name}.csv")
        (folder / f"{name}.tex").write_text(to_latex(table), encoding="utf-8")
    for name, plot in document.named(Plot):
        for kind in ("svg", "pdf"):
            (folder / f"{name}.{kind}").write_bytes(render(plot, kind))


def to_latex(table: Table) -> str:
    """A `tabular` for the booktabs package."""
    header, *rows = (
        " & ".join(_MINUS.sub("$-$", t.translate(_LATEX)) for t in row) + r" \\"
        for row in [table.header, *table.rows]
    )
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])
