import math

import pytest

from slatelab.report.numbers import evenly, level
from slatelab.stats.interval import Interval


@pytest.mark.parametrize(
    ("mean", "reach", "text"),
    [
        (1.8577, 0.0136, "1.858 ± 0.014"),
        (76.2, 5.7, "76 ± 6"),
        (0.990475, 0.0000024, "0.9905 ± 0.0001"),
        (0.0, 0.005, "0.000 ± 0.005"),
        (600.0, 0.0, "600"),
        (1.5, math.nan, "1.5"),
        (math.nan, math.nan, "n/a"),
    ],
)
def test_a_level_has_the_figures_that_its_error_supports(mean, reach, text):
    assert level(Interval(mean, mean - reach, mean + reach)) == text


def test_a_level_that_is_cut_off_at_its_bound_keeps_its_whole_error():
    gini = Interval(0.98, 0.9, 1.0)
    assert level(gini) == "0.98 (0.90 to 1.00)"
    assert evenly([gini, Interval(0.02, 0.0, 0.1)]) == ["0.98 ± 0.08", "0.02 ± 0.08"]
