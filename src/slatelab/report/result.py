"""What `slatelab.run` returns."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from slatelab.display import Displayed
from slatelab.report.blocks import WIDTH, Document, Facts, Plot, Section, checked_width
from slatelab.settings import files_in
from slatelab.study.analysis.summary import CellResult, summary, tables
from slatelab.study.file.text import StudyText

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Sections = Callable[[], Iterable[Section]]


class Result(Displayed):
    """A finished study. Its tables and figures are made when first asked for."""

    _report = "slatelab.report.result:Result.document"

    def __init__(
        self, text: StudyText, cells: Sequence[CellResult], sections: Sections, brief: Sections, reused: int
    ) -> None:
        """`brief` is the part of `sections` that fits a terminal. `reused` runs came from the store."""
        self.summary = summary(text, cells)
        """The content of result.json."""
        self._text, self._cells, self._sections, self._brief, self._reused = (
            text,
            cells,
            sections,
            brief,
            reused,
        )

    def document(self, brief: bool = False) -> Document:
        """The report: the study's title above, and below, what it takes to run it again."""
        text, study = self._text, self._cells[0].study
        body = list(self._brief() if brief else self._sections())
        if brief and self._reused:
            body.append(
                Section("Resumed", [f"{self._reused:,} runs of a policy came from the output folder."])
            )
        lines = [("Run again", text.command)] if text.command else []
        lines += [("Study hash", text.hash), ("Made by", f"slatelab {version('slatelab')}")]
        return Document(study.title or text.name, body, study.question, Facts(lines))

    @cached_property
    def tables(self) -> dict[str, "pd.DataFrame"]:
        """Tidy tables by name, as in the Parquet files."""
        return tables(self._cells)

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The report's figures by name."""
        from slatelab.report.style import figure

        return {name: figure(plot) for name, plot in self.document().named(Plot)}

    def show(self) -> None:
        """Print the assumptions, the main table and the verdict."""
        from slatelab.report.terminal import show

        show(self.document(brief=True))

    def save(self, folder: str | Path) -> Path:
        """Write report.html, result.json and the Parquet tables. Returns the report's path."""
        from slatelab.report.files import write_result

        inputs = files_in(*(cell.study for cell in self._cells))
        write_result(Path(folder), self.summary, self.tables, self.document(), inputs)
        return Path(folder) / "report.html"

    def export(self, folder: str | Path, width: float = WIDTH) -> None:
        """Write the tables as CSV and LaTeX, and the figures as SVG and PDF, so many inches wide."""
        from slatelab.report.files import export

        export(Path(folder), self.document(), self.tables, checked_width(width))
