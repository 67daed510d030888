"""Turns YAML and JSON files into checked values, with errors that name the place."""
