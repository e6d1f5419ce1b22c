"""Writes a result into its folder, and exports a document's tables and figures."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pandas as pd

from slatelab.engine.sources import digest
from slatelab.files import replacing, write_table
from slatelab.logs.outputs import guard
from slatelab.report.blocks import Document, Plot, Table
from slatelab.report.html import to_html
from slatelab.report.latex import to_latex
from slatelab.report.style import save
from slatelab.study.analysis.summary import FORMAT
from slatelab.study.execution.store import Store, guard_result


def write_result(
    folder: Path,
    summary: dict[str, object],
    tables: Mapping[str, pd.DataFrame],
    document: Document,
    inputs: list[Path],
) -> None:
    """Files appear whole or not at all, and any other result moves to `earlier/` first."""
    guard_result(folder, tables, inputs)
    with ExitStack() as lock, ExitStack() as drafts:  # the drafts take their places under the lock

        def draft(name: str) -> Path:
            return drafts.enter_context(replacing(folder / name))

        names = sorted(["report.html", *(f"{name}.parquet" for name in tables)])
        draft("result.json").write_text(json.dumps(summary | {"files": names}, indent=1), encoding="utf-8")
        draft("report.html").write_text(to_html(document), encoding="utf-8")
        for name, frame in tables.items():
            write_table(frame, draft(f"{name}.parquet"), version=FORMAT)
        lock.enter_context(Store(folder).locked())
        _set_aside(folder, summary)


def _set_aside(folder: Path, summary: dict[str, object]) -> None:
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


def export(folder: Path, document: Document, tables: Mapping[str, pd.DataFrame], width: float) -> None:
    """The report's tables as CSV and LaTeX, its figures as SVG and PDF, and the tidy tables as CSV."""
    names = [f"tidy/{name}.csv" for name in tables]
    names += [f"{name}.{kind}" for name, _ in document.named(Table) for kind in ("csv", "tex")]
    names += [f"{name}.{kind}" for name, _ in document.named(Plot) for kind in ("svg", "pdf")]
    with _claimed(folder, names):
        for name, frame in tables.items():
            write_table(frame, folder / "tidy" / f"{name}.csv", bom=True)
        for name, table in document.named(Table):
            write_table(pd.DataFrame(table.rows, columns=table.header), folder / f"{name}.csv", bom=True)
            with replacing(folder / f"{name}.tex") as draft:
                draft.write_text(to_latex(table), encoding="utf-8")
        for name, plot in document.named(Plot):
            for kind in ("svg", "pdf"):
                save(plot, folder / f"{name}.{kind}", width=width)


@contextmanager
def _claimed(folder: Path, names: list[str]) -> Iterator[None]:
    """An export that differs from the last, or one that was edited, is kept whole in `earlier/`.

    A CSV file has no room for a mark, so the folder keeps a list of slatelab's own files.
    """
    listed = folder / ".slatelab"
    ours = listed.read_text(encoding="utf-8").split("\n") if listed.is_file() else []
    for name in names:
        guard(folder / name, "" if name in ours else "(?!)")
    present = (file.relative_to(folder) for file in [*folder.glob("*"), *folder.glob("tidy/*")])
    former = sorted(file.as_posix() for file in present if file.as_posix() in ours)
    aside = folder / "earlier" / (content := _content(folder, former))[:8]
    for name in former:
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / name, aside / name)
        if name not in names:
            (folder / name).unlink()
    with replacing(listed) as draft:
        draft.write_text("\n".join(sorted(names)), encoding="utf-8")
    yield
    if content == _content(folder, sorted(names)):
        shutil.rmtree(aside)
        with suppress(OSError):  # it holds others
            aside.parent.rmdir()


def _content(folder: Path, names: list[str]) -> str:
    return digest(names, *(folder / name for name in names))
