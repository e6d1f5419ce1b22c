"""A user's own learner, trained on the log and then on the traffic that it serves."""

from slatelab.policies.model.settings import ModelSettings

SETTINGS = ModelSettings
