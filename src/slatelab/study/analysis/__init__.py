"""From runs to findings: comparisons, decisions and what surrounds them."""
