"""A world of users and items whose tastes come from ratings."""

from slatelab.worlds.ratings.settings import RatingsSettings

SETTINGS = RatingsSettings
