"""The look of every figure."""

import fnmatch
import io
import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D

from slatelab.files import replacing
from slatelab.report.blocks import WIDTH, Plot
from slatelab.stats.interval import Interval

GREY = "#6b7280"
# Okabe and Ito's colours, which readers with colour blindness can tell apart, and three more.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b3794", "#8c564b", "#111827")
# Each colour has its own dashes and marker, so that a figure can be read in grey.
_DASHES: Any = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 1.2)))
_LOOKS = {
    colour: {"color": colour, "linestyle": _DASHES[index % len(_DASHES)], "marker": marker}
    for index, (colour, marker) in enumerate(zip((*PALETTE, GREY), "os^DvP*X<>", strict=True))
}
_NARROW = 5.0  # inches, below which panels stand above each other and type is smaller

_FALLBACKS = [
    *(
        "Noto Sans CJK*",
        "Noto Sans JP",
        "Source Han Sans*",
        "Hiragino Sans*",
        "Yu Gothic",
        "Meiryo",
        "IPA*Gothic",
    ),
    *("PingFang*", "Microsoft YaHei", "WenQuanYi*", "Malgun Gothic", "Apple SD Gothic Neo", "NanumGothic"),
    *(
        "Noto Sans Devanagari",
        "Noto Sans Thai",
        "Nirmala UI",
        "Droid Sans Fallback",
        "Arial Unicode MS",
        "Unifont",
    ),
]
_SETTINGS: Any = {
    "text.parse_math": False,  # a name such as $x$ stays as it is
    "svg.fonttype": "none",
    "svg.hashsalt": "slatelab",
    "pdf.fonttype": 42,
    "font.size": 9.5,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "grid.color": "#e5e7eb",
    "legend.frameon": False,
}


def styled(width: float = WIDTH) -> AbstractContextManager[None]:
    small = dict.fromkeys(("font.size", "axes.titlesize"), 8) if width < _NARROW else {}
    return matplotlib.rc_context(_SETTINGS | small | {"font.family": ["sans-serif", *_other_scripts()]})


@cache
def _other_scripts() -> list[str]:
    """The installed fonts for letters that Matplotlib's own lacks, such as Japanese."""
    upright = {font.name for font in fontManager.ttflist if font.style == "normal"}
    return [name for pattern in _FALLBACKS for name in sorted(fnmatch.filter(upright, pattern))[:1]]


def figure(plot: Plot, width: float = WIDTH) -> Figure:
    with styled(width):
        drawn = Figure(figsize=(width, plot.height * min(1, (width / WIDTH) ** 0.2)), layout="constrained")
        plot.draw(drawn)
        if plot.setting:
            drawn.supxlabel(fill(plot.setting, int(13 * width)), fontsize="medium", color=GREY)
    return drawn


def render(plot: Plot, kind: str = "svg", creator: str | None = None, width: float = WIDTH) -> bytes:
    """The same plot always gives the same bytes."""
    file, undated = io.BytesIO(), {"pdf": ["CreationDate"], "svg": ["Date", "Format", "Type"]}
    with styled(width), warnings.catch_warnings():
        if kind == "svg":  # its text is drawn by the reader's own fonts
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        metadata = dict.fromkeys(undated.get(kind, ())) | {"Creator": creator}
        figure(plot, width).savefig(file, format=kind, metadata=metadata)
    return file.getvalue()


def save(plot: Plot, path: Path, creator: str | None = None, width: float = WIDTH) -> None:
    """As the kind of file that the name ends with."""
    with replacing(path) as draft:
        draft.write_bytes(render(plot, path.suffix.lower()[1:], creator, width))


def colours(names: Iterable[str], baseline: str | None = None) -> dict[str, str]:
    """A colour for each policy. The baseline is grey."""
    names = list(names)
    others = [name for name in names if name != baseline]
    return {name: GREY if name == baseline else PALETTE[others.index(name) % len(PALETTE)] for name in names}


def band(
    axes: Axes, x: Sequence[float] | np.ndarray, interval: Interval, colour: str, marked: bool = False
) -> None:
    """A curve with its interval."""
    axes.fill_between(x, interval.low, interval.high, color=colour, alpha=0.18, linewidth=0)
    curve(axes, x, interval.mean, colour, marked)


def curve(axes: Axes, x: Sequence[float] | np.ndarray, y: Any, colour: str, marked: bool = False) -> None:
    step = 1 if marked or len(x) <= 8 else -(-len(x) // 6)
    every = (len(axes.lines) * max(1, step // 8) % step, step)  # staggered along the curve
    axes.plot(x, y, linewidth=1.4, ms=4, markevery=every, **look(colour))


def look(colour: str, line: bool = True) -> dict[str, Any]:
    return _LOOKS.get(colour, {"color": colour}) | ({} if line else {"linestyle": "none"})


def panels(drawn: Figure, count: int) -> list[Axes]:
    """Two abreast, or in a narrow figure one above the other. The figure grows to hold them."""
    width, height = drawn.get_size_inches()
    columns = min(count, 1 if width < _NARROW else 2)
    rows = -(-count // columns)
    drawn.set_size_inches(width, height if rows == 1 else 0.6 + 2.1 * rows)
    return [drawn.add_subplot(rows, columns, index + 1) for index in range(count)]


def from_zero(axes: Axes) -> None:
    """Where no mean is negative, a wide interval does not draw the axis below 0."""
    means = [np.asarray(line.get_ydata(), float) for line in axes.lines if line.get_marker() != "_"]
    if axes.get_ylim()[0] < 0 and not any((values < 0).any() for values in means):
        axes.set_ylim(bottom=0)


def whiskers(interval: Interval) -> np.ndarray:
    """As `errorbar` takes them."""
    return np.nan_to_num(
        np.reshape([interval.mean - interval.low, interval.high - interval.mean], (2, -1))
    ).clip(0)


def legend(drawn: Figure, palette: dict[str, str]) -> None:
    handles = [Line2D([], [], linewidth=1.4, ms=4, **look(colour)) for colour in palette.values()]
    columns = max(1, min(len(palette), int(12 * drawn.get_figwidth() + 4) // (7 + max(map(len, palette)))))
    columns = -(-len(palette) // -(-len(palette) // columns))  # rows of even length
    drawn.legend(handles, list(palette), loc="outside upper center", ncols=columns, handlelength=3)
