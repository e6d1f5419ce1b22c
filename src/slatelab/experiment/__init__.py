"""The result of a real A/B test, from its log."""
