"""Plays the runs that a study asks for, on any workers, and stores them."""
