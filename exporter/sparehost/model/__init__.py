"""The immutable values that every other package shares."""
