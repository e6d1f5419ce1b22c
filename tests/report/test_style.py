import numpy as np
import pytest

from slatelab.report import style
from slatelab.report.blocks import Plot
from slatelab.stats.interval import Interval


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_many_flat_or_missing_curves_are_drawn_in_any_colour(value):
    palette = {f"policy {index}": f"#1234{index:02}" for index in range(60)} | {"first": style.PALETTE[0]}

    def draw(figure):
        axes, level = figure.add_subplot(), np.full(30, value)
        for colour in palette.values():
            style.band(axes, np.arange(30), Interval(level, level, level), colour)
        style.legend(figure, dict(list(palette.items())[-3:]))

    assert b"#123459" in style.render(Plot("curves", "A caption.", draw))
