"""The metrics that a study may add to a world of slates: one file for each kind."""
