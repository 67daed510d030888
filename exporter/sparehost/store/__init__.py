"""Where reservations and the exporter's own state are kept."""
