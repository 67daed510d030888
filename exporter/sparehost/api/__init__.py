"""The HTTP server: JSON API, metrics and probes."""
