"""`slatelab.fit`: from a log to a click model, its figure and its saved world."""

from pathlib import Path

from slatelab.clicks import fit as fitting
from slatelab.files import check_suffix
from slatelab.logs.holdout import Holdout, share_or_moment
from slatelab.logs.log import Log
from slatelab.logs.outputs import guard
from slatelab.logs.paths import Source
from slatelab.report.fit import FIGURE_MARK, check_figure_name, write_figure
from slatelab.worlds.log.saving import SUFFIX, WORLD_MARK, save_world


def fit(
    log: Source | Log,
    model: str = "pbm",
    test: Source | Log | None = None,
    holdout: Holdout = 0.2,
    *,
    out: str | Path | None = None,
    save: str | Path | None = None,
    **options: object,
) -> fitting.Fit:
    """Fit `model` ("auto" chooses one), and score it on `test` or else on the last `holdout` of `log`.

    Args:
        holdout: A share of the pages, or a date from which they are held out.
        out: A file for the figure of the examination curve: .svg, .pdf or .png.
        save: An .npz file for the fitted world, which a study's `world.path` can name. It keeps `model` as
            given, so that a study of an "auto" world holds all the click models.
        options: Those of `read_log`.
    """
    share_or_moment(holdout)  # refused before a long read
    inputs = [log, test, *map(options.get, ("events", "item_features", "user_features"))]
    if out:
        check_figure_name(Path(out))
        guard(Path(out), FIGURE_MARK, inputs)
    if save:
        check_suffix(Path(save), SUFFIX)
        guard(Path(save), WORLD_MARK, inputs)
    fitted = fitting.fit(log, model, test, holdout, **options)
    if out:
        write_figure(fitted, Path(out))
    if save:
        save_world(fitted, save, model)
    return fitted
