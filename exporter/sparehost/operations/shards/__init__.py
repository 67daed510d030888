"""Splitting one cloud among several exporters."""
