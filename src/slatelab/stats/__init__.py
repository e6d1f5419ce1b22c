"""Intervals, ratios, clustering by user and shrinkage."""
