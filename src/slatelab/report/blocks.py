"""What a report is made of. Every string here is plain text, whatever it holds."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from slatelab.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH = 7.2  # inches, of a figure
Tone = Literal["good", "bad", "neutral"]


@dataclass
class Table:
    name: str  # of its exported files
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    text_columns: int = 1  # the others hold numbers
    marked: Sequence[int] = ()  # rows to draw the eye to
    bold: Sequence[tuple[int, int]] = ()  # cells, by row and column
    setting: str = ""  # the cell of a sweep that it shows
    floats: bool = False  # its LaTeX is a whole `table`, with the caption


@dataclass
class Plot:
    name: str  # of its exported files
    caption: str
    draw: Callable[["Figure"], None]
    height: float = 3.2  # inches
    setting: str = ""


@dataclass
class Facts:
    """Lines, each after a short label."""

    lines: Sequence[tuple[str, str]]
    tones: Mapping[str, Tone] = field(default_factory=dict)  # by label


@dataclass
class Headline:
    text: str
    tone: Tone = "neutral"


Block = Table | Plot | Facts | Headline | str  # a string is a paragraph


@dataclass
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False


@dataclass
class Document:
    title: str
    sections: Sequence[Section]
    question: str = ""
    footer: Facts | None = None

    def named[Named: (Table, Plot)](self, kind: type[Named]) -> Iterator[tuple[str, Named]]:
        """Its tables or plots, each with a name of its own."""
        seen = Counter[str]()
        for block in (b for section in self.sections for b in section.blocks if isinstance(b, kind)):
            seen[block.name] += 1
            yield block.name if seen[block.name] == 1 else f"{block.name}-{seen[block.name]}", block


def checked_width(inches: float) -> float:
    if not 2.5 <= inches <= 30:
        raise InputError(f"the width is {inches:g}; give it in inches, from 2.5 to 30")
    return inches
