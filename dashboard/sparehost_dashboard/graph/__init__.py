"""The partition graph: what to draw, and where."""
