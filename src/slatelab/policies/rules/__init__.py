"""Business rules on any ranker: a formula over its scores, caps and diversity."""
