"""The terms of the log odds that concern the incumbent's choice, with their priors."""

from typing import NamedTuple

from slatelab.worlds.log.model.incumbent import Knowledge
from slatelab.worlds.log.model.offers import DEPTH, LEFT_OUT, ONE, RANK, SURPRISE, UNSEEN, USUAL


class Term(NamedTuple):
    """The product of two variables."""

    first: int
    second: int = ONE
    spread: float = 0.5  # of its prior; 0 fixes it
    mean: float = 0.0
    hidden: bool = False  # both are in units of what the incumbent knew of a visit
    misfit: float = 0.0  # in the same units: an error of the model's form, which no amount of data removes
    plain_misfit: float = 0.0  # the same, in log odds


def selection_terms(
    knowledge: Knowledge, leading: list[int], bends: list[int], changed: bool, narrowed: bool, random: bool
) -> list[Term]:
    """The first three are the level, the incumbent's knowledge, and how its order differs from that.

    The `leading` variables and the rankers' `bends` may weigh otherwise where the incumbent did not go.
    Where retrieval may have `narrowed` the candidates unseen, its order says more than leaving out seems to,
    and a rank's score is less sure.
    Only `random` pages can hold a steep slope in USUAL, which else would make never-shown items the best.
    """
    hidden = knowledge in ("unknown", "page scores")
    by_rank = (1.0, 0.5) if narrowed else (0.75, 0.0) if knowledge == "unknown" else (0.3, 0.0)
    terms = [
        Term(ONE, spread=2.0),
        Term(SURPRISE, ONE, 0.5 * hidden, 0.5 * hidden),
        Term(RANK, ONE, *(by_rank if hidden else (0.0, 0.0)), misfit=(0.35 if narrowed else 0.15) * hidden),
    ]
    if knowledge == "scores":
        step = Term(LEFT_OUT, ONE, 0.07, plain_misfit=0.05)
        return [*terms, step, *(Term(LEFT_OUT, at, 0.03) for at in (*leading, *bends))]
    if hidden or not changed:  # an incumbent that changed may have followed these very clicks
        terms += [Term(USUAL, ONE, 1.0 if hidden else 0.5, 0.4), Term(USUAL, USUAL, 0.1)]
    terms += [Term(UNSEEN, ONE, 0.4), *(Term(UNSEEN, at, 0.1) for at in leading)]
    if hidden:
        terms += [Term(LEFT_OUT, ONE, 0.5, hidden=True, misfit=0.08), Term(DEPTH, ONE, 0.2, hidden=True)]
        terms += [Term(LEFT_OUT, USUAL, 0.5 if random else 0.3, hidden=True)]
        terms += [Term(DEPTH, USUAL, 0.5 if random else 0.2, -0.3 * random, hidden=True)]
        terms += [Term(LEFT_OUT, at, 0.2, hidden=True) for at in bends]
        terms += [Term(DEPTH, at, 0.1, hidden=True) for at in leading]
        terms += [Term(RANK, at, 0.3, hidden=True) for at in (USUAL, *leading[:2])]
    return terms
