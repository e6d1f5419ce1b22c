"""Linear Thompson sampling over items, or over the storefront's templates."""

from slatelab.policies.linear.settings import FlatBandit, Sampling


class LinearThompsonSettings(FlatBandit, Sampling):
    """Draws each item's, or each template's, expected reward from its posterior, and shows the highest."""


SETTINGS = LinearThompsonSettings
