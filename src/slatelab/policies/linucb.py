"""LinUCB over items, or over the storefront's templates."""

from slatelab.policies.linear.settings import FlatBandit, Optimistic


class LinUCBSettings(FlatBandit, Optimistic):
    """Shows the items, or the template, whose predicted reward has the highest upper bound."""


SETTINGS = LinUCBSettings
