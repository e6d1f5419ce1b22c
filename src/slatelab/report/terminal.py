"""A document in the terminal."""

from rich import box, table
from rich.console import Console, RenderableType
from rich.text import Text

from slatelab.report.blocks import Block, Document, Facts, Headline, Table

_TONES = {"good": "bold green", "bad": "bold red", "neutral": "bold yellow", None: "dim"}


def show(document: Document) -> None:
    """Its sections, without plots and captions. No markup is read in a user's text."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 130
    for section in document.sections:
        console.print(_text(f"\n{section.title}", "bold"))
        for block in section.blocks:
            if (shown := _renderable(block)) is not None:
                console.print(shown)


def _renderable(block: Block) -> RenderableType | None:
    match block:
        case str():
            return _text(block)
        case Headline():
            return _text(block.text, _TONES[block.tone])
        case Facts():
            grid = table.Table.grid(table.Column(no_wrap=True), table.Column(overflow="fold"), padding=(0, 2))
            for label, line in block.lines:
                grid.add_row(_text(label, _TONES[block.tones.get(label)]), _text(line))
            return grid
        case Table():
            grid = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for index, name in enumerate(block.header):
                grid.add_column(
                    _text(name), justify="left" if index < block.text_columns else "right", overflow="fold"
                )
            for index, row in enumerate(block.rows):
                grid.add_row(*map(_text, row), style="bold" if index in block.marked else None)
            return grid
    return None


def _text(text: str, style: str = "") -> Text:
    """With its control characters spelled out."""
    return Text("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text), style)
