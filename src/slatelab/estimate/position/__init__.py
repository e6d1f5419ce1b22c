"""Position bias: examination by position, and attraction without it."""
