"""Language models as judges of items, and as a source of item features."""
