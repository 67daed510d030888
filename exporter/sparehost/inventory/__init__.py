"""Where a fleet comes from: files or a live cluster."""
