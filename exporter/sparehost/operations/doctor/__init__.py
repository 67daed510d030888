"""Checks whether `run` would work with some settings, and writes nothing."""
