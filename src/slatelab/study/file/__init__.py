"""The study file: its keys, its overrides and its cells."""
