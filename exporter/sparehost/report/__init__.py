"""What sparehost tells people. The CLI, the metrics and the dashboard all render these types."""
